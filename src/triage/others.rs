//! The failures that a reduction meets on its way.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::{Analysis, Confirmed, Lab, Shrunk, Validity};
use crate::compile::{Case, Stop};
use crate::minimize::{NotInteresting, Silent, parallel_map};

const BRIEFLY: Duration = Duration::from_secs(1);

impl Lab<'_> {
    /// A failure met on the way is small already, so it gets little time, and no more than a reduction.
    pub fn shrink_briefly(self, case: &Case, confirmed: Confirmed, budget: &Stop) -> Result<Analysis> {
        let prepared = self.prepare_case(case, confirmed, Validity::Unknown)?;
        Ok(self.shrink_only(&prepared, &budget.within(Some(BRIEFLY)), &Silent)?.analysis)
    }

    /// Gives each other failure met on the way to `keep`, if the real nvcc shows it too.
    pub fn confirm_others(
        self,
        shrunk: &Shrunk,
        keep: impl Fn(Lab, Case, Confirmed) -> Result<Analysis> + Sync,
    ) -> Result<Vec<Analysis>> {
        let lab = Lab { jobs: 1, ..self };
        let is_other = |confirmed: &Confirmed| {
            confirmed.failure.id != shrunk.analysis.failure.id
                && !shrunk.analysis.aliases.contains(&confirmed.failure.id)
        };
        let kept = parallel_map(self.jobs, &shrunk.others, |case| {
            // The front end of cudafe++ comes first in a whole compile, and names a bug that it shares with cicc's.
            let is_cuda = !case.recipe.nvrtc && case.sources[0].name.ends_with(".cu");
            let whole = case
                .map_arguments(|step| if is_cuda && step.has("-cubin") { step.with_mode("-c") } else { step.clone() });
            match lab.confirm(&whole)?.filter(is_other).map(|confirmed| keep(lab, whole, confirmed)) {
                Some(Err(error)) if error.is::<NotInteresting>() => Ok(None),
                analysis => analysis.transpose(),
            }
        })?;
        Ok(kept.into_iter().flatten().unique_by(|analysis| analysis.failure.id.clone()).collect())
    }
}
