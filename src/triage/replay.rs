//! Tries a finding's case on another build.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::reproduce::MOST_ATTEMPTS;
use super::{Analysis, Lab, Outcome};
use crate::failure::Input;
use crate::nvcc::{Arguments, Driver, FastPath, nvrtc};
use crate::toolkit::{self, BuildId};
use crate::verdict::Failure;

/// What became of a finding's case on one build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replayed {
    pub build: BuildId,
    pub outcome: Outcome,
    /// With the signature that the bug has on this build, if it shows.
    pub failure: Option<Box<Failure>>,
}

impl Replayed {
    pub fn unsupported(build: BuildId) -> Self {
        Self { build, outcome: Outcome::Unsupported, failure: None }
    }
}

/// Compiles a finding's case with another toolkit's real nvcc.
pub fn replay(driver: Driver, analysis: &Analysis, has_gpu: bool) -> Result<Replayed> {
    let mut replayed = Replayed::unsupported(driver.toolkit.build);
    let (case, failure, needs) = (&analysis.case, &analysis.failure, analysis.failure.model().needs(&analysis.failure));
    let knows_architectures =
        case.recipe.steps.iter().flat_map(Arguments::architectures).all(|arch| driver.toolkit.supports(arch));
    let installed = needs.toolkit.iter().flat_map(|_| toolkit::installed());
    let references =
        installed.filter(|found| Some(found.build) == needs.toolkit).map(FastPath::new).map(Arc::new).collect_vec();
    if !knows_architectures
        || needs.gpu && !has_gpu
        || needs.toolkit.is_some() && references.is_empty()
        || case.recipe.nvrtc && nvrtc::library(driver.toolkit).is_none()
    {
        return Ok(replayed);
    }
    let (fast, runner) = (FastPath::new(driver.toolkit.clone()), driver.runner.with_limits(analysis.limits()));
    let compiler = Lab { references: &references, ..Lab::new(&fast, &runner) }.compiler();
    let case = &case.clone().retargeted(driver.ptx_version_for(case)?);
    for _ in 0..if analysis.rate.is_some() { 4 * MOST_ATTEMPTS } else { 1 } {
        let verdict = compiler.observe(Input::of(case), failure)?.verdict;
        replayed.outcome = Outcome::of(&verdict, failure);
        replayed.failure = verdict.failure().filter(|found| found.resembles(failure)).cloned().map(Box::new);
        if replayed.outcome != Outcome::Pass {
            break;
        }
    }
    Ok(replayed)
}
