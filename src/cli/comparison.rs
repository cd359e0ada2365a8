//! The options with which `check` and `minimize` compare a command with other builds.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::execute::gpu::Gpu;
use crate::failure::{Comparisons, Description, Facts};
use crate::nvcc::{Arguments, Case, FastPath};
use crate::process::Limits;
use crate::toolkit::{self, Toolkit};
use crate::verdict::Failure;

#[derive(clap::Args)]
pub struct ComparisonOptions {
    /// A release to compare with: whether it accepts the code, what the compile costs, and with --run the results
    #[arg(long, value_name = "T")]
    baseline: Option<String>,
    /// Options under which it works: with --run its results are compared, and else the least change to them that breaks it is isolated
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    good_args: Option<String>,
}

impl ComparisonOptions {
    pub fn good_options(&self) -> Result<Option<Arguments>> {
        let words =
            self.good_args.as_ref().map(|text| shlex::split(text).context("a quote is not closed in --good-args"));
        Ok(words.transpose()?.map(Arguments::parse))
    }

    /// With the toolkits that a failure of `own` may be compared with: the baseline, and those that are installed.
    pub fn resolve(&self, own: &Toolkit, runs: bool) -> Result<(Comparisons, Vec<Arc<FastPath>>)> {
        let baseline = self.baseline.as_deref().map(|name| toolkit::find(Some(name))).transpose()?;
        ensure!(
            baseline.as_ref().is_none_or(|baseline| baseline.build != own.build),
            "--baseline names the command's own toolkit, CUDA {}",
            own.version
        );
        let comparisons = Comparisons {
            baseline: baseline.as_ref().map(|baseline| baseline.build),
            good_options: self.good_options()?,
            has_gpu: runs && Gpu::open(&std::env::current_exe()?).is_ok(),
        };
        let toolkits = baseline.into_iter().chain(toolkit::installed()).unique_by(|toolkit| toolkit.build);
        Ok((comparisons, toolkits.map(FastPath::new).map(Arc::new).collect()))
    }
}

/// What was expected and what happened, for a failure whose title does not say it all.
pub fn comparison_lines(failure: &Failure) -> Vec<String> {
    let case = Case::new(Vec::new(), [""; 0]);
    let facts = Facts { failure, case: &case, limits: Limits::default(), is_valid: true };
    let Some(Description { caveat, expected, happened }) =
        failure.comparison.as_ref().map(|_| failure.model().describe(&facts))
    else {
        return Vec::new();
    };
    [format!("expected: {expected}"), format!("but: {happened}")].into_iter().chain(caveat).collect()
}
