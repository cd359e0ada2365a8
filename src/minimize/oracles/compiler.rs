//! Whether a candidate fails in the same way, by the cheapest compile that can tell.

use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use super::validity::{DeviceRules, HostWitness, may_fail_later};
use crate::minimize::{Answer, Oracle};
use crate::nvcc::{Arguments, Case, Extent, FastPath, HostCheck, Recipe};
use crate::process::{Limits, Runner};
use crate::syntax::{Source, TokenKind, Xref, pieces};
use crate::verdict::{Compiled, Diagnostic, Failure, Kind, Stage, Verdict, diagnostics};

/// The front end's warnings of undefined behaviour: division by zero, no return value, a subscript
/// out of range, a variable used before it is set, a pointer to a local returned.
const UNDEFINED_BEHAVIOUR: [u32; 8] = [39, 117, 175, 179, 549, 836, 940, 1056];

/// Its warnings for what C++ forbids: a missing type or `;`, an inline function that is never defined.
const INVALID_CODE: [u32; 6] = [65, 77, 114, 260, 821, 837];

const MOST_ERRORS: u32 = 600;

/// What a healthy compile of heavy templates takes for each megabyte of source.
const CPU_PER_MEGABYTE: Duration = Duration::from_secs(3);
const MEMORY_PER_BYTE: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The stages up to the failing one, with a slim prelude.
    Fast,
    /// The real nvcc, so many times before a candidate counts as passing.
    Driver { attempts: u32 },
}

/// Another release, which must go on treating the case as it did.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub fast: &'a FastPath,
    pub has_failure: bool,
}

pub struct CompilerOracle<'a> {
    pub fast: &'a FastPath,
    pub runner: Runner,
    pub recipe: Recipe,
    pub failure: &'a Failure,
    pub backend: Backend,
    /// For a hang or a blow-up, whether any other in the same stage will do.
    pub takes_any_exhaustion: bool,
    /// Recipes under which the case works, and must keep working.
    pub controls: Mutex<Vec<Recipe>>,
    pub releases: Mutex<Vec<Release<'a>>>,
    host_witnesses: RwLock<Vec<HostWitness>>,
    device_rules: RwLock<DeviceRules>,
    /// The warnings that the input already had.
    known_warnings: FxHashSet<u32>,
    /// The smallest case seen for each other failure.
    others: Mutex<FxHashMap<String, Case>>,
}

/// A test's answer, with the errors that led to it.
type Diagnosis = (Answer, Vec<Diagnostic>);

impl<'a> CompilerOracle<'a> {
    /// `output` is what the compiler printed for `case`.
    pub fn new(
        fast: &'a FastPath,
        runner: Runner,
        case: &Case,
        failure: &'a Failure,
        output: &str,
        backend: Backend,
    ) -> Self {
        Self {
            fast,
            runner,
            recipe: case.recipe.clone(),
            failure,
            backend,
            takes_any_exhaustion: false,
            controls: Mutex::default(),
            releases: Mutex::default(),
            host_witnesses: Vec::from_iter(
                needed_host_check(failure).map(|check| HostWitness::new(check, case.clone())),
            )
            .into(),
            device_rules: DeviceRules::of(&case.sources).into(),
            known_warnings: diagnostics(output).iter().filter_map(|found| found.number).collect(),
            others: Mutex::default(),
        }
    }

    /// From now on these compilers may have no complaint that they do not have about `case`.
    pub fn set_host_witnesses(&self, case: &Case, checks: &[HostCheck]) {
        self.device_rules.write().keep_definitions_of(&case.sources);
        let needed = needed_host_check(self.failure).filter(|check| !checks.contains(check));
        *self.host_witnesses.write() =
            needed.iter().chain(checks).map(|&check| HostWitness::new(check, case.clone())).collect();
    }

    /// Leaves a candidate's validity to the failing compiler, until witnesses are set again.
    pub fn dismiss_host_witnesses(&self) {
        self.host_witnesses.write().clear();
        self.device_rules.write().keep_definitions_of(&[]);
    }

    /// Whether the host compiler, if its word matters, has no complaint about `sources` that it lacks about `original`.
    pub fn is_as_valid_as(&self, original: &Case, sources: &[Source]) -> Result<bool> {
        let Some(check) = needed_host_check(self.failure) else { return Ok(true) };
        let (witness, runner) = (HostWitness::new(check, original.clone()), self.runner.with_limits(Limits::default()));
        Ok(witness.new_complaints(self.fast, &runner, &self.recipe.case(sources.to_vec()))?.is_empty())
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

    /// A hang or a blow-up is what goes beyond the limits by more than the case's size explains.
    fn runner_for(&self, case: &Case) -> Runner {
        let (limits, bytes) = (self.runner.limits, if self.failure.kind.is_exhaustion() { case.bytes() } else { 0 });
        // In steps, since a tool that stands ready serves one set of limits.
        let bytes = (bytes as u64).next_power_of_two() * 3 / 4;
        let cpu = limits.cpu + CPU_PER_MEGABYTE.mul_f64(bytes as f64 / 1e6);
        self.runner.with_limits(Limits { cpu, memory: limits.memory + MEMORY_PER_BYTE * bytes, ..limits })
    }

    fn compile(&self, case: &Case, extent: &Extent) -> Result<Compiled> {
        let runner = self.runner_for(case);
        match self.backend {
            Backend::Fast => self.fast.compile(&runner, case, extent),
            Backend::Driver { .. } => self.fast.driver(&runner).compile(case),
        }
    }

    /// The same question for other flags, with `controls` changed alike.
    pub fn test_under(&self, recipe: &Recipe, controls: &[Recipe], sources: &[Source]) -> Result<Answer> {
        let case = recipe.case(sources.to_vec());
        Ok(self.judge(&case, controls, &self.extent(&case, Some(self.failure.stage)))?.0)
    }

    fn judge(&self, case: &Case, controls: &[Recipe], extent: &Extent) -> Result<Diagnosis> {
        let attempts = if let Backend::Driver { attempts } = self.backend { attempts } else { 1 };
        for _ in 0..attempts {
            let compiled = self.compile(case, extent)?;
            match &compiled.verdict {
                Verdict::Pass => {}
                Verdict::Rejected => return Ok((Answer::Rejected, diagnostics(&compiled.output))),
                Verdict::Finding(found) if found.after_errors && !self.failure.after_errors => {
                    return Ok((Answer::Rejected, diagnostics(&compiled.output)));
                }
                Verdict::Finding(found) if self.is_same(found, &case.sources) => {
                    return self.check_soundness(case, controls, &compiled.output);
                }
                Verdict::Finding(found) => {
                    tracing::debug!("another failure: {} {}", found.id, found.title);
                    self.note_other(found, case);
                }
            }
        }
        Ok((Answer::Boring, Vec::new()))
    }

    pub fn verdict_under(&self, recipe: &Recipe, sources: &[Source]) -> Result<Verdict> {
        let case = recipe.case(sources.to_vec());
        Ok(self.compile(&case, &self.extent(&case, None))?.verdict)
    }

    /// A release without the failure goes on to the end, where a later stage may have something to say.
    pub fn compile_with(&self, release: Release, case: &Case) -> Result<Compiled> {
        let goes_on =
            !release.has_failure && self.failure.stage == Stage::Cicc && case.sources.iter().any(may_fail_later);
        release.fast.compile(
            &self.runner_for(case),
            case,
            &self.extent(case, Some(self.failure.stage).filter(|_| !goes_on)),
        )
    }

    fn is_same(&self, found: &Failure, sources: &[Source]) -> bool {
        if self.takes_any_exhaustion && found.is_exhaustion_like(self.failure) {
            return true;
        }
        if self.failure.stage != Stage::Program {
            return found.id == self.failure.id;
        }
        // The function that crashed may be inlined or renamed; while it is there, the crash must stay in it.
        let function = self.failure.frames.first().and_then(|name| name.rsplit([':', '~']).next()).unwrap_or_default();
        let is_there =
            |source: &Source| pieces(&source.text, source.language()).any(|piece| piece == (TokenKind::Word, function));
        let stays = found.frames.first().is_some_and(|name| name.ends_with(function)) || !sources.iter().any(is_there);
        found.stage == Stage::Program && found.symptom == self.failure.symptom && stays
    }

    fn check_soundness(&self, case: &Case, controls: &[Recipe], output: &str) -> Result<Diagnosis> {
        let is_barred = |number: &u32| {
            INVALID_CODE.contains(number)
                || self.failure.stage == Stage::Program && UNDEFINED_BEHAVIOUR.contains(number)
        };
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
        if !self.device_rules.read().allow(&case.sources, case.recipe.steps.iter().any(is_relocatable)) {
            tracing::debug!("it fails, but its device code is no longer valid");
            return Ok((Answer::Boring, Vec::new()));
        }
        // The front end is lenient with templates, and strict enough with the rest.
        let has_templates = case.sources.iter().any(|source| source.text.contains("template"));
        let is_asked = |witness: &&HostWitness| has_templates || Some(witness.check) == needed_host_check(self.failure);
        for witness in self.host_witnesses.read().iter().filter(is_asked) {
            let complaints = witness.new_complaints(self.fast, &self.runner.with_limits(Limits::default()), case)?;
            if !complaints.is_empty() {
                return Ok((Answer::Rejected, complaints));
            }
        }
        for control in
            controls.iter().filter(|_| self.failure.stage == Stage::Program || case.sources.iter().any(may_fail_later))
        {
            // A compiler's failure may spread to the control as the case gets simpler; only an error shows a broken case.
            let verdict = self.verdict_under(control, &case.sources)?;
            if verdict == Verdict::Rejected || verdict != Verdict::Pass && self.failure.stage == Stage::Program {
                return Ok((Answer::Boring, Vec::new()));
            }
        }
        let releases = self.releases.lock().clone();
        for release in releases {
            let Compiled { verdict, output, .. } = self.compile_with(release, case)?;
            if verdict == Verdict::Rejected {
                return Ok((Answer::Rejected, diagnostics(&output)));
            }
            if if release.has_failure { !verdict.resembles(self.failure) } else { verdict != Verdict::Pass } {
                return Ok((Answer::Boring, Vec::new()));
            }
        }
        Ok((Answer::Interesting, Vec::new()))
    }

    /// Passing a shortened limit proves nothing, and a program's crash is no bug of the compiler.
    fn note_other(&self, found: &Failure, case: &Case) {
        if !found.kind.is_exhaustion() && found.stage != Stage::Program {
            let mut others = self.others.lock();
            if others.get(&found.id).is_none_or(|kept| kept.bytes() > case.bytes()) {
                others.insert(found.id.clone(), case.clone());
            }
        }
    }
}

/// A front end that fails has not read what follows, generated code is only bad if its source was good,
/// and deleting code from a program can cause a new crash, such as a null dereference.
fn needed_host_check(failure: &Failure) -> Option<HostCheck> {
    let is_unvalidated = match failure.stage {
        Stage::Program => return Some(HostCheck::UndefinedBehaviour),
        Stage::Cicc => failure.kind == Kind::Signal || failure.symptom.starts_with("assertion"),
        Stage::Cudafe => true,
        Stage::Host => failure.kind == Kind::BadOutput,
        _ => false,
    };
    (is_unvalidated && !failure.after_errors).then_some(HostCheck::Errors)
}

fn is_relocatable(step: &Arguments) -> bool {
    step.has("-dc") || step.has("-dlto") || step.value("-rdc") == Some("true")
}

impl Oracle for CompilerOracle<'_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let controls = self.controls.lock().clone();
        self.test_under(&self.recipe, &controls, sources)
    }

    fn diagnose(&self, sources: &[Source]) -> Result<Diagnosis> {
        let (case, controls) = (self.recipe.case(sources.to_vec()), self.controls.lock().clone());
        self.judge(
            &case,
            &controls,
            &Extent {
                error_limit: (!self.failure.after_errors).then_some(MOST_ERRORS),
                ..self.extent(&case, Some(self.failure.stage))
            },
        )
    }

    fn cross_reference(&self, sources: &[Source]) -> Result<Vec<Xref>> {
        let case = self.recipe.case(sources.to_vec());
        self.fast.cross_reference(&self.runner_for(&case), &case, self.failure.stage)
    }

    fn implicit_declarations(&self, sources: &[Source]) -> Result<String> {
        self.fast.implicit_declarations(&self.runner, &self.recipe.case(sources.to_vec()), self.failure.stage)
    }

    fn depends_on_kernels(&self) -> bool {
        !matches!(self.failure.stage, Stage::Cudafe | Stage::Host | Stage::Program)
    }
}
