//! Whether a candidate fails in the same way, by the cheapest compile that can tell.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::validity::{DeviceRules, HostWitness, may_fail_later};
use crate::failure::{Backend, Compiler, Controls, Input, Rules};
use crate::minimize::{Answer, Oracle};
use crate::nvcc::{Arguments, Case, Extent, FastPath, HostCheck, Recipe};
use crate::process::{Limits, Runner};
use crate::syntax::{Source, Xref};
use crate::verdict::{Compiled, Diagnostic, Failure, Kind, Stage, Verdict, diagnostics};

/// The front end's warnings of undefined behaviour: division by zero, no return value, a subscript
/// out of range, a variable used before it is set, a pointer to a local returned.
const UNDEFINED_BEHAVIOUR: [u32; 8] = [39, 117, 175, 179, 549, 836, 940, 1056];

/// Its warnings for what C++ forbids: a missing type or `;`, an inline function that is never defined.
const INVALID_CODE: [u32; 6] = [65, 77, 114, 260, 821, 837];

const MOST_ERRORS: u32 = 600;

/// Another release, which must go on treating the case as it did.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub fast: &'a FastPath,
    pub has_failure: bool,
}

/// Other compiles of a candidate, which keep a reduction from changing what the case means.
#[derive(Clone, Default)]
pub struct Witnesses<'a> {
    /// Recipes under which the case works.
    pub controls: Vec<Recipe>,
    pub releases: Vec<Release<'a>>,
    pub hosts: Vec<Arc<HostWitness>>,
    pub device_rules: DeviceRules,
}

/// It gives one text one answer. For other witnesses or options, a search switches to a changed copy.
#[derive(Clone)]
pub struct CompilerOracle<'a> {
    compiler: Compiler<'a>,
    pub runner: Runner,
    pub recipe: Recipe,
    pub failure: &'a Failure,
    pub rules: Rules,
    backend: Backend,
    /// For a hang or a blow-up, whether any other in the same stage will do.
    pub takes_any_exhaustion: bool,
    pub witnesses: Witnesses<'a>,
    /// The warnings that the input already had.
    known_warnings: FxHashSet<u32>,
    /// The smallest case that any copy has seen for each other failure.
    others: Arc<Mutex<FxHashMap<String, Case>>>,
}

/// A test's answer, with the errors that led to it.
type Diagnosis = (Answer, Vec<Diagnostic>);

impl<'a> CompilerOracle<'a> {
    /// It has no witnesses yet. `output` is what the compiler printed for the input.
    pub fn new(compiler: Compiler<'a>, recipe: Recipe, failure: &'a Failure, output: &str, backend: Backend) -> Self {
        Self {
            compiler,
            runner: compiler.runner.clone(),
            recipe,
            failure,
            rules: failure.rules(),
            backend,
            takes_any_exhaustion: false,
            witnesses: Witnesses::default(),
            known_warnings: diagnostics(output).iter().filter_map(|found| found.number).collect(),
            others: Arc::default(),
        }
    }

    pub fn with_witnesses(&self, witnesses: Witnesses<'a>) -> Self {
        Self { witnesses, ..self.clone() }
    }

    pub fn fast(&self) -> &'a FastPath {
        self.compiler.fast
    }

    /// The cases that failed in other ways.
    pub fn other_failures(&self) -> Vec<Case> {
        self.others.lock().values().cloned().collect()
    }

    /// Up to `last_stage`, where the recipe has but one step.
    fn extent(&self, case: &Case, last_stage: Option<Stage>) -> Extent {
        let last_stage = last_stage.filter(|_| case.recipe.steps.len() == 1 && case.recipe.run.is_none());
        Extent { last_stage, error_limit: (!self.failure.after_errors).then_some(1), ..Extent::default() }
    }

    fn runner_for(&self, case: &Case) -> Runner {
        self.runner.with_limits(self.failure.model().limits_for(self.runner.limits, case.bytes()))
    }

    fn compiler<'b>(&'b self, runner: &'b Runner, extent: &'b Extent) -> Compiler<'b> {
        Compiler { runner, extent: Some(extent).filter(|_| self.backend == Backend::Fast), ..self.compiler }
    }

    fn judge(&self, case: &Case, extent: &Extent) -> Result<Diagnosis> {
        let (runner, attempts) =
            (self.runner_for(case), if let Backend::Driver { attempts } = self.backend { attempts } else { 1 });
        let compiler = self.compiler(&runner, extent);
        for _ in 0..attempts {
            let compiled = compiler.observe(Input::of(case), self.failure)?;
            match &compiled.verdict {
                Verdict::Pass => {}
                Verdict::Rejected => return Ok(self.rejection(&compiled)),
                Verdict::Finding(found) if found.after_errors && !self.failure.after_errors => {
                    return Ok(self.rejection(&compiled));
                }
                Verdict::Finding(found) if self.is_same(found, &case.sources) => {
                    let diagnosis = self.ask_witnesses(case, &compiled.output)?;
                    let is_unsound = diagnosis.0 == Answer::Interesting
                        && !self.failure.model().is_sound(compiler, Input::of(case), found)?;
                    return Ok(if is_unsound { (Answer::Boring, Vec::new()) } else { diagnosis });
                }
                Verdict::Finding(found) => {
                    tracing::debug!("another failure: {} {}", found.id, found.title);
                    self.note_other(found, case);
                }
            }
        }
        Ok((Answer::Boring, Vec::new()))
    }

    /// Without the failure's own message, which is no error to repair.
    fn rejection(&self, compiled: &Compiled) -> Diagnosis {
        let mut errors = diagnostics(&compiled.output);
        if let Some(marker) = self.failure.marker.as_ref().filter(|_| self.failure.comparison.is_some()) {
            errors.retain(|error| !error.message.contains(marker));
        }
        (Answer::Rejected, errors)
    }

    pub fn verdict_under(&self, recipe: &Recipe, sources: &[Source]) -> Result<Verdict> {
        let case = recipe.case(sources.to_vec());
        Ok(self.compiler(&self.runner_for(&case), &self.extent(&case, None)).compile(Input::of(&case))?.verdict)
    }

    /// A release without the failure goes on to the end, where a later stage may have something to say.
    pub fn compile_with(&self, release: Release, case: &Case) -> Result<Compiled> {
        let goes_on =
            !release.has_failure && self.failure.stage == Stage::Cicc && case.sources.iter().any(may_fail_later);
        let (runner, extent) = (self.runner_for(case), self.extent(case, self.rules.last_stage.filter(|_| !goes_on)));
        Compiler { fast: release.fast, runner: &runner, extent: Some(&extent), ..self.compiler }
            .observe(Input::of(case), self.failure)
    }

    /// What a C++ compiler says of a case that it did not say of the witness's earlier one.
    pub fn new_complaints(&self, witness: &HostWitness, case: &Case) -> Result<Vec<Diagnostic>> {
        witness.new_complaints(Compiler { runner: &self.runner.with_limits(Limits::default()), ..self.compiler }, case)
    }

    fn is_same(&self, found: &Failure, sources: &[Source]) -> bool {
        self.takes_any_exhaustion && found.is_exhaustion_like(self.failure)
            || self.failure.model().is_same(found, self.failure, sources)
    }

    fn ask_witnesses(&self, case: &Case, output: &str) -> Result<Diagnosis> {
        let Witnesses { controls, releases, hosts, device_rules } = &self.witnesses;
        let must_be_defined = self.rules.host_checks.contains(&HostCheck::UndefinedBehaviour);
        let is_barred =
            |number: &u32| INVALID_CODE.contains(number) || must_be_defined && UNDEFINED_BEHAVIOUR.contains(number);
        let is_new = |found: &Diagnostic| {
            found.number.filter(is_barred).is_some_and(|number| !self.known_warnings.contains(&number))
        };
        let warnings: Vec<_> = diagnostics(output)
            .into_iter()
            .filter(is_new)
            .map(|found| Diagnostic { is_error: true, ..found })
            .collect();
        if !warnings.is_empty() {
            return Ok((Answer::Rejected, warnings));
        }
        if !device_rules.allow(&case.sources, case.recipe.steps.iter().any(is_relocatable)) {
            tracing::debug!("it fails, but its device code is no longer valid");
            return Ok((Answer::Boring, Vec::new()));
        }
        // The front end is lenient with templates, and strict enough with the rest.
        let has_templates = case.sources.iter().any(|source| source.text.contains("template"));
        for witness in hosts.iter().filter(|witness| has_templates || self.rules.host_checks.contains(&witness.check)) {
            let complaints = self.new_complaints(witness, case)?;
            if !complaints.is_empty() {
                return Ok((Answer::Rejected, complaints));
            }
        }
        let must_work = self.rules.controls == Controls::Work;
        for control in controls.iter().filter(|_| must_work || case.sources.iter().any(may_fail_later)) {
            // A compiler's failure may spread to the control as the case gets simpler; only an error shows a broken case.
            let verdict = self.verdict_under(control, &case.sources)?;
            if verdict == Verdict::Rejected || verdict != Verdict::Pass && must_work {
                tracing::debug!("it fails, but a control gives: {}", verdict.name());
                return Ok((Answer::Boring, Vec::new()));
            }
        }
        for &release in releases {
            let compiled = self.compile_with(release, case)?;
            let verdict = &compiled.verdict;
            if *verdict == Verdict::Rejected {
                return Ok(self.rejection(&compiled));
            }
            if if release.has_failure { !verdict.resembles(self.failure) } else { *verdict != Verdict::Pass } {
                return Ok((Answer::Boring, Vec::new()));
            }
        }
        Ok((Answer::Interesting, Vec::new()))
    }

    /// Passing a shortened limit proves nothing, and a program's crash is no bug of the compiler.
    fn note_other(&self, found: &Failure, case: &Case) {
        if !found.kind.is_exhaustion() && found.kind != Kind::Regression && found.stage != Stage::Program {
            let mut others = self.others.lock();
            if others.get(&found.id).is_none_or(|kept| kept.bytes() > case.bytes()) {
                others.insert(found.id.clone(), case.with_recipe(case.recipe.without_run()));
            }
        }
    }
}

fn is_relocatable(step: &Arguments) -> bool {
    step.has("-dc") || step.has("-dlto") || step.value("-rdc") == Some("true")
}

impl Oracle for CompilerOracle<'_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let case = self.recipe.case(sources.to_vec());
        Ok(self.judge(&case, &self.extent(&case, self.rules.last_stage))?.0)
    }

    fn diagnose(&self, sources: &[Source]) -> Result<Diagnosis> {
        let case = self.recipe.case(sources.to_vec());
        let error_limit = (!self.failure.after_errors).then_some(MOST_ERRORS);
        self.judge(&case, &Extent { error_limit, ..self.extent(&case, self.rules.last_stage) })
    }

    fn cross_reference(&self, sources: &[Source]) -> Result<Vec<Xref>> {
        let case = self.recipe.case(sources.to_vec());
        self.fast().cross_reference(&self.runner_for(&case), &case, self.failure.stage)
    }

    fn implicit_declarations(&self, sources: &[Source]) -> Result<String> {
        self.fast().implicit_declarations(&self.runner, &self.recipe.case(sources.to_vec()), self.failure.stage)
    }

    fn depends_on_kernels(&self) -> bool {
        self.recipe.run.is_none() && !matches!(self.failure.stage, Stage::Cudafe | Stage::Host)
    }
}
