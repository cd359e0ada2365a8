//! Tries the reduced case under other flags, on other architectures and on other releases.

use anyhow::Result;
use itertools::Itertools;

use super::{Analysis, Cell, Lab, Outcome, Trial};
use crate::failure::{Architecture, Compiler, Controls, Input};
use crate::minimize::flags;
use crate::nvcc::{Argument, Arguments, Case, Extent, FastPath, Recipe, nvrtc};
use crate::process::{Limits, parallel_map};
use crate::syntax::Language;
use crate::toolkit::Arch;
use crate::verdict::{Compiled, Failure, Verdict};

/// A program must keep running well under this many other sets of flags while it is reduced.
const MOST_CONTROLS: usize = 2;

/// A recipe with one option less or more.
pub(super) struct Variant {
    pub trial: Trial,
    pub recipe: Recipe,
    pub dropped: Option<Argument>,
}

impl Lab<'_> {
    /// Fills in everything that follows from a reduced case. `limits` are the least that show its failure.
    pub(super) fn investigate(self, analysis: &mut Analysis, limits: Limits) -> Result<()> {
        // A little longer than the reducer's, since other architectures reach the slow pass later.
        let runner =
            self.runner.with_limits(Limits { cpu: (limits.cpu * 3 / 2).min(self.runner.limits.cpu), ..limits });
        let lab = Lab { runner: &runner, ..self };
        let variants = lab.variants(&analysis.case, &analysis.failure)?;
        let is_culprit = |variant: &&Variant| {
            if analysis.failure.rules().controls == Controls::Work {
                variant.trial.outcome == Outcome::Pass
            } else {
                variant.trial.outcome != Outcome::Same
            }
        };
        analysis.culprit_flags = variants
            .iter()
            .filter(is_culprit)
            .filter_map(|variant| variant.dropped.clone())
            .flat_map(|flag| flag.words)
            .collect();
        analysis.control = lab.control(&analysis.case, &analysis.failure, &analysis.output, &variants, self.runner)?;
        analysis.trials = variants.into_iter().map(|variant| variant.trial).collect();
        lab.fill_matrix(analysis)?;
        lab.weigh_evidence(analysis)
    }

    /// By the fast path where that shows the failure too; anything but a pass or that failure is left to the real nvcc.
    pub(super) fn compile_quickly(self, fast: &FastPath, case: &Case, failure: &Failure) -> Result<Compiled> {
        let (real, whole) = (Compiler { fast, jobs: 1, ..self.compiler() }, Extent::default());
        let quick = Compiler { extent: Some(&whole), ..real }.observe(Input::of(case), failure)?;
        match Outcome::of(&quick.verdict, failure) {
            Outcome::Same | Outcome::Pass => Ok(quick),
            _ => real.observe(Input::of(case), failure),
        }
    }

    pub(super) fn variants(self, case: &Case, failure: &Failure) -> Result<Vec<Variant>> {
        let present = flags::optional(&case.recipe);
        let fewer = present.iter().filter(|flag| !flag.is_input()).map(|flag| {
            (format!("without {flag}"), flags::without(&case.recipe, std::slice::from_ref(flag)), Some(flag.clone()))
        });
        let is_ptx = case.sources.iter().all(|source| source.language() == Language::Ptx);
        let applies = |flag: &Argument| {
            let is_present = present.iter().any(|other| (&other.name, &other.value) == (&flag.name, &flag.value));
            !is_present && (!is_ptx || ["-Xptxas", "-G"].contains(&flag.name.as_str()))
        };
        let added = failure.rules().other_options.iter().flat_map(|words| Arguments::parse(words.iter().copied()).0);
        let more =
            added.filter(applies).map(|flag| (format!("with {flag}"), case.recipe.with_option(&flag.words), None));
        parallel_map(self.jobs, &fewer.chain(more).collect_vec(), |(change, recipe, dropped)| {
            let verdict = self.compile_quickly(self.fast, &case.with_recipe(recipe.clone()), failure)?.verdict;
            Ok(Variant {
                trial: Trial { change: change.clone(), outcome: Outcome::of(&verdict, failure) },
                recipe: recipe.clone(),
                dropped: dropped.clone(),
            })
        })
    }

    /// Recipes close to the case's under which its program runs well.
    pub(super) fn working_recipes(self, case: &Case, failure: &Failure) -> Result<Vec<Recipe>> {
        let working =
            self.variants(case, failure)?.into_iter().filter(|variant| variant.trial.outcome == Outcome::Pass);
        Ok(working.map(|variant| variant.recipe).take(MOST_CONTROLS).collect())
    }

    fn fill_matrix(self, analysis: &mut Analysis) -> Result<()> {
        let (case, failure) = (&analysis.case, &analysis.failure);
        let named = case.recipe.steps[0].architectures().first().copied();
        let own = named.or(failure.arch).or(self.fast.toolkit.architectures.first().copied());
        let tries_all = failure.rules().architecture == Architecture::Any;
        let mut places = Vec::new();
        for fast in self.matrix {
            let targets = fast.toolkit.targets()?;
            let ptx_version = fast.driver(self.runner).ptx_version_for(case)?;
            let variant = |plain: &Arch| {
                Some(Arch { suffix: own.and_then(|own| own.suffix), ..*plain })
                    .filter(|arch| targets.contains(arch))
                    .unwrap_or(*plain)
            };
            let others = fast.toolkit.architectures.iter().map(variant).filter(|_| tries_all);
            for (arch, debug) in others.chain(own).sorted().dedup().cartesian_product([false, true]) {
                let is_supported =
                    targets.contains(&arch) && (!case.recipe.nvrtc || nvrtc::library(&fast.toolkit).is_some());
                let (toolkit, build) = (fast.toolkit.version, Some(fast.toolkit.build));
                let cell =
                    Cell { toolkit, build, arch, debug, outcome: Outcome::Unsupported, failure: None, ptx_version };
                places.push((fast, cell, is_supported));
            }
        }
        let mut cells = parallel_map(self.jobs, &places, |(fast, cell, is_supported)| {
            if !is_supported {
                return Ok(cell.clone());
            }
            let verdict = self.compile_quickly(fast, &cell.place(case), failure)?.verdict;
            Ok(Cell {
                outcome: Outcome::of(&verdict, failure),
                failure: other_signature(verdict, failure),
                ..cell.clone()
            })
        })?;
        // Each other signature becomes a finding of its own, so the real nvcc must show it.
        let signatures = cells.iter_mut().enumerate().filter_map(|(at, cell)| Some((at, cell.failure.take()?.id)));
        let firsts = signatures.unique_by(|(_, id)| id.clone()).map(|(at, _)| at).collect_vec();
        let confirmed = parallel_map(self.jobs, &firsts, |&at| {
            let real = Compiler { fast: places[at].0, ..self.compiler() };
            let verdict = real.observe(Input::of(&cells[at].place(case)), failure)?.verdict;
            Ok(other_signature(verdict, failure).map(|found| (at, found)))
        })?;
        for (at, found) in confirmed.into_iter().flatten().unique_by(|(_, found)| found.id.clone()) {
            analysis.aliases.push(found.id.clone());
            cells[at].failure = Some(found);
        }
        analysis.matrix = cells;
        let same_release = || {
            analysis
                .matrix
                .iter()
                .filter(|cell| cell.build() == self.fast.toolkit.build && cell.debug == case.recipe.steps[0].has("-G"))
        };
        if let Some(arch) = named.filter(|_| same_release().any(|cell| cell.outcome != Outcome::Same)) {
            analysis.culprit_flags.push(arch.option());
        }
        Ok(())
    }
}

/// The same bug, if it shows under a signature that is not the original's.
fn other_signature(verdict: Verdict, original: &Failure) -> Option<Box<Failure>> {
    match verdict {
        Verdict::Finding(found) if found.resembles(original) && found.id != original.id => Some(found),
        _ => None,
    }
}
