//! Other compiles of a case that keep a reduction from changing what the case means.

use anyhow::Result;
use itertools::Itertools;

use super::Lab;
use crate::compile::{Recipe, Stage, Verdict};
use crate::minimize::{CompilerOracle, parallel_find, parallel_map};
use crate::syntax::Source;

/// A larger case still holds library text that was written for its own release.
const MOST_PORTABLE_TOKENS: usize = 2_000;

impl<'a> Lab<'a> {
    pub(super) fn find_witnesses(self, oracle: &CompilerOracle<'a>, sources: &[Source]) -> Result<()> {
        self.find_working_options(oracle, sources)?;
        self.find_releases(oracle, sources)
    }

    /// The matrix is made from the reduced case, which must not come to need what only a newer release
    /// takes. So the oldest release that has the failure, and the oldest that does not, have a say.
    fn find_releases(self, oracle: &CompilerOracle<'a>, sources: &[Source]) -> Result<()> {
        let (failure, case) = (oracle.failure, oracle.recipe.case(sources.to_vec()));
        if failure.stage == Stage::Program
            || failure.kind.is_exhaustion()
            || case.recipe.nvrtc
            || case.tokens() > MOST_PORTABLE_TOKENS
        {
            return Ok(());
        }
        let others =
            self.matrix.iter().map(|fast| &**fast).filter(|fast| fast.toolkit != self.fast.toolkit).collect_vec();
        let verdicts = parallel_map(self.jobs, &others, |release| oracle.verdict_of(release, &case))?;
        let telling = others
            .into_iter()
            .zip(verdicts)
            .filter(|(_, verdict)| *verdict == Verdict::Pass || verdict.resembles(failure));
        let oldest = telling
            .sorted_by_key(|(release, _)| release.toolkit.version)
            .map(|(release, verdict)| (release, verdict != Verdict::Pass));
        *oracle.releases.lock() = oldest.unique_by(|(_, fails)| *fails).collect();
        Ok(())
    }

    /// A stage that fails hides what later ones would refuse. So if the case compiles for another
    /// architecture or optimization level, no later candidate may be rejected there.
    fn find_working_options(self, oracle: &CompilerOracle, sources: &[Source]) -> Result<()> {
        let failure = oracle.failure;
        if matches!(failure.stage, Stage::Cicc | Stage::Ptxas) && !failure.after_errors && !failure.kind.is_exhaustion()
        {
            let listed = &self.fast.toolkit.architectures;
            let elsewhere = listed
                .last()
                .into_iter()
                .chain(listed.first())
                .map(|&arch| oracle.recipe.map(|step| step.with_arch(arch)));
            let otherwise = oracle.recipe.map(|step| {
                if step.has("-G") {
                    step.without_options(&["-G", "-dopt"])
                } else {
                    step.without_options(&["-Xcicc", "-Xptxas", "-Ofc"]).with(["-G"])
                }
            });
            let recipes: Vec<Recipe> = elsewhere.chain([otherwise]).collect();
            let witness = parallel_find(self.jobs, &recipes, |recipe| {
                Ok((oracle.verdict_under(recipe, sources)? == Verdict::Pass).then(|| recipe.clone()))
            })?;
            oracle.controls.lock().extend(witness);
        }
        Ok(())
    }
}
