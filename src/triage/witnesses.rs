//! Other compiles of a case that keep a reduction from changing what the case means.

use anyhow::Result;
use itertools::Itertools;

use super::Lab;
use crate::minimize::{CompilerOracle, Reducer, Release, parallel_find, parallel_map};
use crate::nvcc::{HostCheck, Recipe, has_clang};
use crate::syntax::Source;
use crate::verdict::{Stage, Verdict};

/// The witnesses are chosen anew at these sizes. A large case holds library text that was written
/// for one release and one compiler, so more of them accept it as it shrinks.
const STAGES: [usize; 3] = [MOST_PORTABLE_TOKENS, 600, 200];
/// From this size on, the library that nvcc includes by itself is most of what a test compiles.
const ADOPTING_SIZE: usize = 10_000;
const MOST_PORTABLE_TOKENS: usize = 2_000;
/// A smaller case is easier to read with the library's names than with copies of their declarations.
const WORTH_ADOPTING: usize = 120;

impl<'a> Lab<'a> {
    /// The search, with the witnesses that keep the case valid.
    pub(super) fn search_with_witnesses(
        self,
        oracle: &CompilerOracle<'a>,
        reducer: &mut Reducer,
        is_from_libraries: bool,
    ) -> Result<()> {
        if is_from_libraries && reducer.tokens() > ADOPTING_SIZE && reducer.search_down_to(ADOPTING_SIZE)? {
            reducer.adopt_library()?;
        }
        for size in STAGES.into_iter().filter(|&size| is_from_libraries || size == MOST_PORTABLE_TOKENS) {
            let has_reached = reducer.search_down_to(size)?;
            if is_from_libraries && reducer.tokens() > WORTH_ADOPTING && reducer.adopt_library()? {
                reducer.search_down_to(size)?;
            } else if !has_reached {
                break;
            }
            let sources = reducer.sources();
            self.find_working_options(oracle, &sources)?;
            self.find_releases(oracle, &sources)?;
            if is_from_libraries && !oracle.failure.after_errors && oracle.failure.stage != Stage::Program {
                let can_run_clang = has_clang() && self.runner.confinement.is_none();
                let checks = [HostCheck::Errors].into_iter().chain(can_run_clang.then_some(HostCheck::Clang));
                oracle.set_host_witnesses(&oracle.recipe.case(sources), &checks.collect_vec());
            }
            reducer.forget_successes();
        }
        reducer.finish()
    }

    /// The matrix is made from the reduced case, which must not come to need what only a newer release
    /// takes. So the oldest release that has the failure has a say, and the oldest that does not.
    fn find_releases(self, oracle: &CompilerOracle<'a>, sources: &[Source]) -> Result<()> {
        let (failure, case) = (oracle.failure, oracle.recipe.case(sources.to_vec()));
        if failure.stage == Stage::Program || case.recipe.nvrtc {
            return Ok(());
        }
        let others = self.matrix.iter().map(|fast| &**fast).filter(|fast| fast.toolkit != self.fast.toolkit);
        let others = others.sorted_by_key(|fast| fast.toolkit.version).collect_vec();
        let release = |&fast: &&'a _| {
            let verdict = oracle.compile_with(Release { fast, has_failure: false }, &case)?.verdict;
            let has_failure = verdict.resembles(failure) && !failure.kind.is_exhaustion();
            Ok((has_failure || verdict == Verdict::Pass).then_some(Release { fast, has_failure }))
        };
        let telling = parallel_map(self.jobs, &others, release)?.into_iter().flatten();
        *oracle.releases.lock() = telling.unique_by(|release| release.has_failure).collect();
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
            *oracle.controls.lock() = Vec::from_iter(witness);
        }
        Ok(())
    }
}
