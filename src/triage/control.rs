//! Finds the nearest case that works, which shows a compiler engineer what the trigger is.

use anyhow::Result;
use itertools::Itertools;

use super::matrix::Variant;
use super::{Control, Lab, Outcome};
use crate::minimize::{neighbours, parallel_find};
use crate::nvcc::{Case, Extent};
use crate::process::Runner;
use crate::verdict::{Failure, Stage, Verdict};

const MOST_NEIGHBOURS: usize = 120;
/// Each one that still hangs costs a whole limit.
const MOST_SLOW_NEIGHBOURS: usize = 24;

impl Lab<'_> {
    /// `unhurried` has the full limits, under which the real nvcc must pass it.
    pub(super) fn control(
        self,
        case: &Case,
        failure: &Failure,
        variants: &[Variant],
        unhurried: &Runner,
    ) -> Result<Option<Control>> {
        let by_flags = variants.iter().find(|variant| variant.trial.outcome == Outcome::Pass);
        let by_flags =
            by_flags.map(|variant| Control { sources: case.sources.clone(), recipe: variant.recipe.clone() });
        if failure.stage == Stage::Program && by_flags.is_some() {
            return Ok(by_flags);
        }
        let nearest = neighbours(&case.sources).filter(|sources| sources.len() == case.sources.len());
        let nearest = nearest
            .take(if failure.kind.is_exhaustion() { MOST_SLOW_NEIGHBOURS } else { MOST_NEIGHBOURS })
            .collect_vec();
        let by_source = parallel_find(self.jobs, &nearest, |sources| {
            let near = case.recipe.case(sources.clone());
            let passes =
                self.fast.compile(self.runner, &near, &Extent { error_limit: Some(1), ..Extent::default() })?.verdict
                    == Verdict::Pass
                    && self.fast.driver(unhurried).compile(&near)?.verdict == Verdict::Pass;
            Ok(passes.then_some(Control { sources: near.sources, recipe: near.recipe }))
        })?;
        Ok(by_source.or(by_flags))
    }
}
