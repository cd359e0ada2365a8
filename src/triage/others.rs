//! The failures that a reduction meets on its way.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::{Analysis, Confirmed, Lab, Shrunk, Trigger, Validity};
use crate::minimize::{NotInteresting, Silent, parallel_map};
use crate::nvcc::Case;
use crate::process::Stop;

/// Such a case takes a few seconds on an idle machine.
const FOR_A_SMALL_CASE: Duration = Duration::from_secs(30);
const FOR_LIBRARY_TEXT: Duration = Duration::from_secs(3);

impl Lab<'_> {
    /// A failure met on the way gets little time, and no more than a reduction. One that still holds
    /// library text would need minutes.
    pub fn shrink_briefly(self, case: &Case, confirmed: Confirmed, budget: &Stop) -> Result<Analysis> {
        let prepared = self.prepare_case(case, confirmed, Validity::Unknown)?;
        let time = if prepared.is_from_libraries() { FOR_LIBRARY_TEXT } else { FOR_A_SMALL_CASE };
        Ok(self.shrink_only(&prepared, &budget.within(Some(time)), &Silent)?.analysis)
    }

    /// Gives each other failure met on the way to `keep`, if the real nvcc shows it too. One that proves to be the
    /// reduced bug at another site names that among its aliases.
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
        let reduced = Trigger::of(&shrunk.analysis);
        let kept = parallel_map(self.jobs, &shrunk.others, |case| {
            // The front end of cudafe++ comes first in a whole compile, and names a bug that it shares with cicc's.
            let is_cuda = !case.recipe.nvrtc && case.sources[0].name.ends_with(".cu");
            let whole = case
                .map_arguments(|step| if is_cuda && step.has("-cubin") { step.with_mode("-c") } else { step.clone() });
            let Some(confirmed) = lab.confirm(&whole)?.filter(is_other) else { return Ok(None) };
            let is_other_site = lab.is_other_site_of(&reduced, &whole, &confirmed)?;
            let mut analysis = match keep(lab, whole, confirmed) {
                Err(error) if error.is::<NotInteresting>() => return Ok(None),
                analysis => analysis?,
            };
            analysis.aliases.extend(is_other_site.then(|| reduced.signature.clone()));
            Ok(Some(analysis))
        })?;
        Ok(kept.into_iter().flatten().unique_by(|analysis| analysis.failure.id.clone()).collect())
    }
}
