//! Chooses the other compiles of a case that keep a reduction from changing what the case means.

use std::sync::OnceLock;

use anyhow::Result;
use itertools::Itertools;

use super::Lab;
use crate::failure::Controls;
use crate::minimize::{CompilerOracle, HostWitness, Reducer, Release, Witnesses};
use crate::nvcc::{Case, HostCheck, Recipe, clang};
use crate::process::{parallel_find, parallel_map};
use crate::syntax::Source;
use crate::verdict::Verdict;

/// The witnesses are chosen anew at these sizes. A large case holds library text that was written
/// for one release and one compiler, so more of them accept it as it shrinks.
const STAGES: [usize; 3] = [MOST_PORTABLE_TOKENS, 600, 200];
/// From this size on, the library that nvcc includes by itself is most of what a test compiles.
const ADOPTING_SIZE: usize = 10_000;
const MOST_PORTABLE_TOKENS: usize = 2_000;
/// A smaller case is easier to read with the library's names than with copies of their declarations.
const WORTH_ADOPTING: usize = 120;

/// The oracles of one search: its first, and one for each stage that it has reached.
pub(super) struct Stages<'a, 'o> {
    first: &'o CompilerOracle<'a>,
    later: [OnceLock<CompilerOracle<'a>>; STAGES.len()],
}

impl<'a, 'o> Stages<'a, 'o> {
    pub fn new(first: &'o CompilerOracle<'a>) -> Self {
        Self { first, later: Default::default() }
    }

    pub fn last(&self) -> &CompilerOracle<'a> {
        self.later.iter().rev().find_map(OnceLock::get).unwrap_or(self.first)
    }
}

impl<'a> Lab<'a> {
    /// The search, with the witnesses that keep the case valid.
    pub(super) fn search_with_witnesses<'s>(
        self,
        stages: &'s Stages<'a, '_>,
        reducer: &mut Reducer<'s>,
        is_from_libraries: bool,
    ) -> Result<()> {
        if is_from_libraries && reducer.tokens() > ADOPTING_SIZE && reducer.search_down_to(ADOPTING_SIZE)? {
            reducer.adopt_library()?;
        }
        for (size, slot) in STAGES.into_iter().zip(&stages.later).take(if is_from_libraries { STAGES.len() } else { 1 })
        {
            let has_reached = reducer.search_down_to(size)?;
            if is_from_libraries && reducer.tokens() > WORTH_ADOPTING && reducer.adopt_library()? {
                reducer.search_down_to(size)?;
            } else if !has_reached {
                break;
            }
            let oracle = stages.last();
            let witnesses = self.witnesses_for(oracle, &oracle.recipe.case(reducer.sources()), is_from_libraries)?;
            reducer.switch_to(slot.get_or_init(|| oracle.with_witnesses(witnesses)));
        }
        reducer.finish()
    }

    fn witnesses_for(self, oracle: &CompilerOracle<'a>, case: &Case, is_from_libraries: bool) -> Result<Witnesses<'a>> {
        let mut witnesses = oracle.witnesses.clone();
        if oracle.rules.controls == Controls::Compile {
            witnesses.controls = Vec::from_iter(self.working_options(oracle, &case.sources)?);
        }
        if oracle.rules.follows_releases && !case.recipe.nvrtc {
            witnesses.releases = self.releases(oracle, case)?;
        }
        if is_from_libraries && !oracle.failure.after_errors && case.recipe.run.is_none() {
            let checks = [HostCheck::Errors].into_iter().chain(clang().map(|_| HostCheck::Clang));
            let checks = oracle.rules.host_checks.iter().copied().chain(checks).unique();
            witnesses.hosts = checks.map(|check| HostWitness::new(check, case)).collect();
            witnesses.device_rules = witnesses.device_rules.with_definitions_of(&case.sources);
        }
        Ok(witnesses)
    }

    /// The matrix is made from the reduced case, which must not come to need what only a newer release
    /// takes. So the oldest release that has the failure has a say, and the oldest that does not.
    fn releases(self, oracle: &CompilerOracle<'a>, case: &Case) -> Result<Vec<Release<'a>>> {
        let failure = oracle.failure;
        let others = self.matrix.iter().map(|fast| &**fast).filter(|fast| fast.toolkit != self.fast.toolkit);
        let others = others.sorted_by_key(|fast| fast.toolkit.version).collect_vec();
        let release = |&fast: &&'a _| {
            let verdict = oracle.compile_with(Release { fast, has_failure: false }, case)?.verdict;
            let has_failure = verdict.resembles(failure) && !failure.kind.is_exhaustion();
            Ok((has_failure || verdict == Verdict::Pass).then_some(Release { fast, has_failure }))
        };
        let telling = parallel_map(self.jobs, &others, release)?.into_iter().flatten();
        Ok(telling.unique_by(|release| release.has_failure).collect())
    }

    /// A stage that fails hides what later ones would refuse. So if the case compiles for another
    /// architecture or optimization level, no later candidate may be rejected there.
    fn working_options(self, oracle: &CompilerOracle, sources: &[Source]) -> Result<Option<Recipe>> {
        let listed = &self.fast.toolkit.architectures;
        let elsewhere =
            listed.last().into_iter().chain(listed.first()).map(|&arch| oracle.recipe.map(|step| step.with_arch(arch)));
        let otherwise = oracle.recipe.map(|step| {
            if step.has("-G") {
                step.without_options(&["-G", "-dopt"])
            } else {
                step.without_options(&["-Xcicc", "-Xptxas", "-Ofc"]).with(["-G"])
            }
        });
        parallel_find(self.jobs, &elsewhere.chain([otherwise]).collect_vec(), |recipe| {
            Ok((oracle.verdict_under(recipe, sources)? == Verdict::Pass).then(|| recipe.clone()))
        })
    }
}
