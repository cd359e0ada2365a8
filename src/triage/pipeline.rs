//! The one way from a confirmed failure to what its report says, and to the other failures that are met on the way.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::{Analysis, Confirmed, Lab, Prepared, Trigger, Validity};
use crate::failure::Input;
use crate::minimize::{NotInteresting, Observer, Silent, resuming};
use crate::nvcc::Case;
use crate::process::{Stop, parallel_map};

/// Such a case takes a few seconds on an idle machine.
const FOR_A_SMALL_CASE: Duration = Duration::from_secs(30);
const FOR_LIBRARY_TEXT: Duration = Duration::from_secs(3);

/// Whose text an input is, which decides who may see an unfinished result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputOrigin {
    /// The result stays with the user.
    User,
    /// Sent to a service, whose findings are for all its users to see.
    Upload,
    /// A campaign's, with what its rules say of it.
    Campaign(Validity),
}

impl InputOrigin {
    /// An upload has one try, so the end of its time is no error. A campaign tries again in its next run.
    pub(super) fn unless_late<T>(self, stop: &Stop, result: Result<T>) -> Result<Option<T>> {
        if self == Self::Upload { stop.unless_late(result) } else { result.map(Some) }
    }
}

pub struct Minimized {
    pub analysis: Analysis,
    pub prepared: Prepared,
    origin: InputOrigin,
    /// Cases that failed in other ways. They are not confirmed yet.
    others: Vec<Case>,
}

impl Lab<'_> {
    /// Reduces until done or until `budget` stops it. A case that is done gets its flags, control and matrix.
    pub fn minimize(
        self,
        input: Input,
        confirmed: Confirmed,
        origin: InputOrigin,
        budget: &Stop,
        observer: &dyn Observer,
    ) -> Result<Minimized> {
        // A deadline, which a submission has, must still leave a result.
        let untimed = self.runner.with_stop(self.runner.stop.without_deadline());
        let prepared = Lab { runner: &untimed, ..self }.prepare(input, confirmed, origin)?;
        let mut shrunk =
            resuming(observer, prepared.fingerprint, |earlier| self.shrink(&prepared, earlier, budget, observer))?;
        if shrunk.analysis.is_minimized {
            let runner = self.runner.with_limits(prepared.confirmed.limits);
            let investigated = Lab { runner: &runner, ..self }.investigate(&mut shrunk.analysis, shrunk.limits);
            origin.unless_late(&runner.stop, investigated)?;
        }
        Ok(Minimized { analysis: shrunk.analysis, prepared, origin, others: shrunk.others })
    }

    /// A campaign reduces such a failure in its turn. Any other gets little time, and no more than a reduction: one
    /// that still holds library text would need minutes.
    fn follow_up(
        self,
        case: Case,
        confirmed: Confirmed,
        origin: InputOrigin,
        budget: &Stop,
    ) -> Result<Option<Analysis>> {
        if let InputOrigin::Campaign(_) = origin {
            return self.describe(case, &confirmed, Validity::Unknown).map(Some);
        }
        let prepared = self.prepare(Input::of(&case), confirmed, InputOrigin::Upload)?;
        let time = if prepared.input().is_from_libraries() { FOR_LIBRARY_TEXT } else { FOR_A_SMALL_CASE };
        let mut analysis = match self.shrink(&prepared, None, &budget.within(Some(time)), &Silent) {
            Err(error) if error.is::<NotInteresting>() => return Ok(None),
            shrunk => shrunk?.analysis,
        };
        if analysis.is_minimized {
            self.weigh_evidence(&mut analysis)?;
        }
        Ok(Some(analysis).filter(|analysis| analysis.is_minimized || origin == InputOrigin::User))
    }

    /// Those that the real nvcc shows too. One that proves to be the reduced bug at another site names that among its aliases.
    pub fn other_failures(self, minimized: &Minimized, budget: &Stop) -> Result<Vec<Analysis>> {
        let lab = Lab { jobs: 1, ..self };
        let is_other = |confirmed: &Confirmed| {
            confirmed.failure.id != minimized.analysis.failure.id
                && !minimized.analysis.aliases.contains(&confirmed.failure.id)
        };
        let reduced = Trigger::of(&minimized.analysis);
        let kept = parallel_map(self.jobs, &minimized.others, |case| {
            // The front end of cudafe++ comes first in a whole compile, and names a bug that it shares with cicc's.
            let is_cuda = !case.recipe.nvrtc && case.sources[0].name.ends_with(".cu");
            let whole = case
                .map_arguments(|step| if is_cuda && step.has("-cubin") { step.with_mode("-c") } else { step.clone() });
            let Some(confirmed) = lab.confirm(&whole)?.filter(is_other) else { return Ok(None) };
            let is_other_site = lab.is_other_site_of(&reduced, &whole, &confirmed)?;
            let Some(mut analysis) = lab.follow_up(whole, confirmed, minimized.origin, budget)? else {
                return Ok(None);
            };
            analysis.aliases.extend(is_other_site.then(|| reduced.signature.clone()));
            Ok(Some(analysis))
        })?;
        Ok(kept.into_iter().flatten().unique_by(|analysis| analysis.failure.id.clone()).collect())
    }
}
