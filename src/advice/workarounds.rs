//! Screens possible workarounds on the reduced case, and verifies the likeliest on the user's own files and command.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;

use super::changes::{Change, changes};
use super::flags::FlagChange;
use super::input::tree_of;
use super::mirror::Mirror;
use super::{Advisor, Patch, Place};
use crate::failure::{self, Compiler};
use crate::minimize::{sources_of, tokens_of};
use crate::nvcc::{Case, Extent, Recipe};
use crate::process::{Runner, parallel_map};
use crate::syntax::Tree;
use crate::triage::Outcome;
use crate::verdict::{Stage, Verdict};

/// Of the limits for a hang or a blow-up.
const SCREENING_SHARE: f64 = 0.05;
const ENOUGH: usize = 3;
const MOST_CHANGES: usize = 40;
/// Until one works, so many promising candidates are verified even if the time is up.
const LEAST_TRIES: usize = 4;
/// A failure that comes and goes must stay away so many times.
const RUNS_IF_FLAKY: usize = 16;

/// How many workarounds to try.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Thoroughness {
    /// Try no workaround
    None,
    /// Try the likeliest, for about half the time that reducing took
    Likely,
    /// Try every candidate
    All,
}

/// What a workaround costs, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    None,
    /// One function or loop.
    SlowerThere,
    /// It limits how the code can be used or built.
    Restricts,
    /// The whole file.
    Slower,
    ChangesBehaviour,
    MuchSlower,
}

/// One that the user's own command was seen to work with.
pub struct Workaround {
    pub summary: String,
    pub cost: String,
    /// For a change of the source.
    pub patch: Option<(Place, Patch)>,
}

#[derive(Default)]
pub struct Workarounds {
    /// The least harmful first.
    pub found: Vec<Workaround>,
    /// How many candidates were verified, and how many were not.
    pub tried: usize,
    pub untried: usize,
}

enum Remedy {
    Flags(FlagChange),
    Source(Change, Patch),
}

impl Remedy {
    /// Of two that cost the same, the one that leaves the files alone comes first.
    fn rank(&self) -> (Harm, bool) {
        match self {
            Self::Flags(change) => (change.harm, false),
            Self::Source(change, _) => (change.harm, true),
        }
    }

    fn is_for_optimizer(&self) -> bool {
        match self {
            Self::Flags(change) => change.is_for_optimizer,
            Self::Source(change, _) => change.is_for_optimizer,
        }
    }

    /// One that works is enough of its kind, unless the other is less harmful.
    fn makes_needless(&self, other: &Self) -> bool {
        let is_alike = match (self, other) {
            (Self::Flags(own), Self::Flags(others)) => own.family().is_some() && own.family() == others.family(),
            (Self::Source(own, _), Self::Source(others, _)) => own.kind == others.kind,
            _ => false,
        };
        is_alike && self.rank() <= other.rank()
    }
}

/// What the reduced case says of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    Good,
    Unknown,
    Poor,
}

impl Advisor<'_> {
    pub fn workarounds(&self, thoroughness: Thoroughness) -> Result<Workarounds> {
        if thoroughness == Thoroughness::None {
            return Ok(Workarounds::default());
        }
        let mut waiting = self.screened(self.candidates())?;
        let (mut found, mut tried) = (Vec::<Remedy>::new(), 0);
        let mut usual_time = self.prepared.confirmed.compiled.cpu;
        while !waiting.is_empty() && (found.len() < ENOUGH || thoroughness == Thoroughness::All) {
            let is_promising = waiting[0].0 != Prospect::Poor;
            let is_owed = found.is_empty() && is_promising && tried < LEAST_TRIES;
            // A command that works runs more stages than one that fails.
            let is_affordable = (found.is_empty() || is_promising) && 2 * usual_time < self.time_left();
            let count = match thoroughness == Thoroughness::All || is_affordable {
                true => self.lab.jobs.clamp(1, ENOUGH).min(waiting.len()),
                false if is_owed => 1,
                false => break,
            };
            let (round, started) = (waiting.drain(..count).map(|(_, remedy)| remedy).collect_vec(), Instant::now());
            let outcomes = parallel_map(self.lab.jobs, &round, |remedy| self.verify(remedy))?;
            usual_time = usual_time.max(started.elapsed());
            tried += count;
            for (remedy, works) in round.into_iter().zip(outcomes) {
                if works && !found.iter().any(|better| better.makes_needless(&remedy)) {
                    waiting.retain(|(_, other)| !remedy.makes_needless(other));
                    found.push(remedy);
                }
            }
        }
        let found = found.into_iter().sorted_by_key(Remedy::rank).map(|remedy| self.described(remedy)).collect();
        Ok(Workarounds { found, tried, untried: waiting.len() })
    }

    fn candidates(&self) -> Vec<Remedy> {
        let (input, tree) = (&self.input, &self.input.tree);
        // The toolkit's and the system's headers are not the user's to change.
        let positions = input.survivors.keys().copied().filter(|&at| !tree.tokens[at].library).collect_vec();
        let with_patch = |change: Change| {
            let file = self.path_of(input.line(change.anchor)?);
            let patch = Patch::new(input, &change, file.clone(), &std::fs::read(file).ok()?)?;
            Some(Remedy::Source(change, patch))
        };
        let in_sources = changes(tree, &positions).into_iter().filter_map(with_patch).take(MOST_CHANGES);
        self.flag_changes().into_iter().map(Remedy::Flags).chain(in_sources).collect()
    }

    /// In the order in which to verify them.
    fn screened(&self, remedies: Vec<Remedy>) -> Result<Vec<(Prospect, Remedy)>> {
        let (case, failure) = (&self.analysis.case, &self.analysis.failure);
        let tree = tree_of(if self.analysis.is_minimized { tokens_of(&case.sources) } else { Vec::new() });
        let small_changes = changes(&tree, &(1..tree.tokens.len()).collect_vec());
        let prospects = parallel_map(self.lab.jobs, &remedies, |remedy| {
            tracing::debug!("screening: {}", self.summary(remedy));
            match remedy {
                Remedy::Flags(change) if change.selects_text => Ok(Prospect::Good),
                Remedy::Flags(change) => self.prospect(&case.with_recipe(change.apply(&case.recipe))),
                Remedy::Source(change, _) => match counterpart(change, &tree, &small_changes) {
                    Some(small) => self.prospect(&case.recipe.case(sources_of(&small.edit(&tree).apply(&tree.tokens)))),
                    None => Ok(Prospect::Unknown),
                },
            }
        })?;
        let mut screened = prospects.into_iter().zip(remedies).collect_vec();
        // Reducing does by hand what the optimizer did, such as inlining, so for a late stage the case can mislead.
        let may_be_optimizers = failure.stage > Stage::Host
            || failure.stage == Stage::Ptxas
            || screened.iter().any(|(prospect, remedy)| *prospect == Prospect::Good && remedy.is_for_optimizer());
        for (prospect, _) in screened.iter_mut().filter(|(_, remedy)| remedy.is_for_optimizer() && !may_be_optimizers) {
            *prospect = Prospect::Poor;
        }
        screened.sort_by_key(|(prospect, remedy)| (*prospect, remedy.rank()));
        Ok(screened)
    }

    fn prospect(&self, case: &Case) -> Result<Prospect> {
        // A hang that is still there would take the whole limit to show.
        let limits = self.analysis.failure.kind.is_exhaustion().then(|| self.lab.runner.limits.scaled(SCREENING_SHARE));
        let runner = self.lab.runner.with_limits(limits.unwrap_or(self.lab.runner.limits));
        Ok(match self.screen(&runner, case)? {
            Outcome::Pass => Prospect::Good,
            Outcome::Rejected if !self.analysis.is_minimized => Prospect::Unknown,
            _ => Prospect::Poor,
        })
    }

    /// By the fast path, and no further than the stage that failed.
    pub(super) fn screen(&self, runner: &Runner, case: &Case) -> Result<Outcome> {
        let failure = &self.analysis.failure;
        let extent = Extent {
            last_stage: failure.rules().last_stage.filter(|_| case.recipe.steps.len() == 1),
            ..Extent::default()
        };
        let compiler = Compiler { runner, extent: Some(&extent), ..self.lab.compiler() };
        let verdict = compiler.observe(failure::Input::of(case), failure)?.verdict;
        let is_alike = verdict.failure().is_some_and(|found| found.is_exhaustion_like(failure));
        Ok(if is_alike { Outcome::Same } else { Outcome::of(&verdict, failure) })
    }

    fn verify(&self, remedy: &Remedy) -> Result<bool> {
        let works = match remedy {
            Remedy::Flags(change) => self.works(&change.apply(self.recipe))?,
            Remedy::Source(_, patch) => {
                let mirror = Mirror::new(&patch.file, &patch.patched(), &self.users_files())?;
                self.works(&mirror.redirect(self.recipe, self.cwd))?
            }
        };
        tracing::debug!("{}: {}", if works { "works" } else { "does not work" }, self.summary(remedy));
        Ok(works)
    }

    /// Whether the real nvcc, in the user's folder, gets through the recipe with no failure and no error.
    fn works(&self, recipe: &Recipe) -> Result<bool> {
        let failure = &self.prepared.confirmed.failure;
        let is_flaky = self.analysis.rate.is_some() || self.prepared.confirmed.attempts > 1;
        for _ in 0..if is_flaky { RUNS_IF_FLAKY } else { 1 } {
            // A hang that is still there gets no longer limit.
            let verdict = match failure.kind.is_exhaustion() {
                true => self.lab.compiler().compile(failure::Input::in_folder(recipe, self.cwd))?.verdict,
                false => self.lab.verdict_in_place(recipe, self.cwd, failure)?,
            };
            if verdict != Verdict::Pass {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn users_files(&self) -> BTreeSet<PathBuf> {
        let lines =
            self.input.tree.tokens.iter().filter(|token| !token.library).filter_map(|token| token.line.as_deref());
        let with_includers = lines
            .dedup_by(|a, b| a.file == b.file)
            .flat_map(|line| std::iter::successors(Some(line), |line| line.included_at.as_deref()));
        with_includers.unique_by(|line| &line.file).filter_map(|line| self.path_of(line).canonicalize().ok()).collect()
    }

    fn summary(&self, remedy: &Remedy) -> String {
        match remedy {
            Remedy::Flags(change) => change.summary(),
            Remedy::Source(change, _) => change.summary.clone(),
        }
    }

    fn described(&self, remedy: Remedy) -> Workaround {
        let summary = self.summary(&remedy);
        match remedy {
            Remedy::Flags(change) => Workaround { summary, cost: change.cost, patch: None },
            Remedy::Source(change, patch) => {
                Workaround { summary, cost: change.cost.into(), patch: self.place_of(change.anchor).zip(Some(patch)) }
            }
        }
    }
}

/// The same change in the reduced case.
fn counterpart<'a>(change: &Change, reduced: &Tree, small_changes: &'a [Change]) -> Option<&'a Change> {
    small_changes
        .iter()
        .find(|small| small.kind == change.kind && reduced.tokens[small.anchor].origin as usize == change.anchor)
}
