//! Tries the reduced case under other flags, on other architectures and on other releases.

use anyhow::Result;
use itertools::Itertools;

use super::reproduce::is_past_front_end;
use super::{Analysis, Cell, Lab, Outcome, Trial, Validity};
use crate::minimize::{flags, parallel_map};
use crate::nvcc::{Argument, Case, Extent, FastPath, HostCheck, Recipe, nvrtc};
use crate::process::Limits;
use crate::toolkit::Arch;
use crate::verdict::{Compiled, Failure, Kind, Stage, Verdict, diagnostics};

const DEVICE_WORKAROUNDS: [&[&str]; 5] =
    [&["-G"], &["-Xcicc", "-O0"], &["-Xptxas", "-O0"], &["-Xptxas", "-O1"], &["-rdc=true"]];
const HOST_WORKAROUNDS: [&[&str]; 2] = [&["-std=c++17"], &["-std=c++20"]];
const PROGRAM_WORKAROUNDS: [&[&str]; 3] = [&["-O0"], &["-O2"], &["-g"]];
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
            if analysis.failure.stage == Stage::Program {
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
        analysis.control = lab.control(&analysis.case, &analysis.failure, &variants, self.runner)?;
        analysis.trials = variants.into_iter().map(|variant| variant.trial).collect();
        lab.fill_matrix(analysis)?;
        lab.weigh_evidence(analysis)
    }

    /// By the fast path where that shows the failure too; anything but a pass or that failure is left to the real nvcc.
    pub(super) fn compile_quickly(self, fast: &FastPath, case: &Case, failure: &Failure) -> Result<Compiled> {
        let quick = fast.compile(self.runner, case, &Extent::default())?;
        match Outcome::of(&quick.verdict, failure) {
            Outcome::Same | Outcome::Pass => Ok(quick),
            _ => fast.driver(self.runner).compile(case),
        }
    }

    pub(super) fn variants(self, case: &Case, failure: &Failure) -> Result<Vec<Variant>> {
        let additions: &[&[&str]] = match failure.stage {
            Stage::Program => &PROGRAM_WORKAROUNDS,
            Stage::Cudafe | Stage::Host => &HOST_WORKAROUNDS,
            _ => &DEVICE_WORKAROUNDS,
        };
        let present = flags::optional(&case.recipe);
        let fewer = present.iter().map(|flag| {
            (format!("without {flag}"), flags::without(&case.recipe, std::slice::from_ref(flag)), Some(flag.clone()))
        });
        let added = additions.iter().map(|words| crate::nvcc::Arguments::parse(words.iter().copied()).0.remove(0));
        let more = added
            .filter(|flag| !present.iter().any(|other| (&other.name, &other.value) == (&flag.name, &flag.value)))
            .map(|flag| {
                let replaces = |other: &Argument| {
                    other.name == flag.name && (!flag.name.starts_with("-X") || other.value.starts_with("-O"))
                };
                (format!("with {flag}"), case.recipe.map(|step| step.without(replaces).with(&flag.words)), None)
            });
        parallel_map(self.jobs, &fewer.chain(more).collect_vec(), |(change, recipe, dropped)| {
            let outcome = Outcome::of(
                &self.compile_quickly(self.fast, &case.with_recipe(recipe.clone()), failure)?.verdict,
                failure,
            );
            Ok(Variant {
                trial: Trial { change: change.clone(), outcome },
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
        let own = case.recipe.steps[0].architectures().first().copied().or(failure.arch).or(self
            .fast
            .toolkit
            .architectures
            .first()
            .copied());
        let mut places = Vec::new();
        for fast in self.matrix {
            let targets = fast.toolkit.targets()?;
            let variant = |plain: &Arch| {
                Some(Arch { suffix: own.and_then(|own| own.suffix), ..*plain })
                    .filter(|arch| targets.contains(arch))
                    .unwrap_or(*plain)
            };
            // A program's crash is in host code, which no architecture changes.
            let others = fast.toolkit.architectures.iter().map(variant).filter(|_| failure.stage != Stage::Program);
            for (arch, debug) in others.chain(own).sorted().dedup().cartesian_product([false, true]) {
                let is_supported =
                    targets.contains(&arch) && (!case.recipe.nvrtc || nvrtc::library(&fast.toolkit).is_some());
                let (toolkit, build) = (fast.toolkit.version, Some(fast.toolkit.build));
                let cell = Cell { toolkit, build, arch, debug, outcome: Outcome::Unsupported, failure: None };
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
            let verdict = places[at].0.driver(self.runner).compile(&cells[at].place(case))?.verdict;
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
        if let Some(arch) = own.filter(|_| same_release().any(|cell| cell.outcome != Outcome::Same)) {
            analysis.culprit_flags.push(arch.option());
        }
        Ok(())
    }

    fn weigh_evidence(self, analysis: &mut Analysis) -> Result<()> {
        let failure = &analysis.failure;
        if failure.stage == Stage::Program || failure.after_errors {
            return Ok(());
        }
        let mut evidence = Vec::new();
        if analysis.case.sources[0].name.ends_with(".cu") && !analysis.case.recipe.nvrtc {
            let alone = self.fast.host_compiler_alone(self.runner, &analysis.case, HostCheck::Errors)?;
            analysis.is_host_compilers = failure.stage == Stage::Host
                && failure.kind != Kind::BadOutput
                && alone.contains("internal compiler error");
            // It knows nothing of CUDA's own rules, so its word counts only for host code.
            let is_host_code = !analysis
                .case
                .sources
                .iter()
                .any(|source| source.text.contains("__global__") || source.text.contains("__device__"));
            let accepts =
                !alone.contains("internal compiler error") && !diagnostics(&alone).iter().any(|found| found.is_error);
            evidence.extend(
                (accepts && (is_host_code || failure.stage == Stage::Host))
                    .then(|| "the host compiler accepts it as C++".to_owned()),
            );
        }
        let passes = analysis.trials.iter().any(|trial| trial.outcome == Outcome::Pass)
            || !analysis.builds_with(Outcome::Pass).is_empty();
        evidence.extend(passes.then(|| "it compiles under other options or releases".to_owned()));
        if analysis.input == Validity::Unknown && !evidence.is_empty() {
            analysis.input = Validity::Valid;
        }
        if analysis.input != Validity::Invalid {
            evidence.extend(
                (is_past_front_end(failure) && analysis.case.sources[0].name.ends_with(".cu"))
                    .then(|| "the front end accepts it".to_owned()),
            );
            analysis.evidence.extend(evidence);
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
