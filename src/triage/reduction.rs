//! One run of the minimizer, with one way to compile and one set of limits.

use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::prepare::Start;
use super::witnesses::Stages;
use super::{Confirmed, InputOrigin, Lab, Prepared, Validity};
use crate::failure::{Compiler, Controls, Rung};
use crate::minimize::{
    Answer, CompilerOracle, DeviceRules, HostWitness, Observer, Oracle, Progress, Reducer, Witnesses, flags, tokens_of,
};
use crate::nvcc::{Case, HostCheck, limits_for};
use crate::process::Stop;
use crate::syntax::{Language, Source, Token};
use crate::verdict::{Kind, Verdict};

/// For renaming, after the time for reducing is up.
const GRACE: Duration = Duration::from_secs(10);
/// A step is kept for backing up if no more than this share of the last one kept is left.
const STEP: f64 = 0.9;

/// The bytes of the headers that nvcc puts before a source.
const IMPLICIT_BYTES: u64 = 1_300_000;

/// What looked like a hang is a large input that compiles in this time.
#[derive(Debug)]
pub struct OnlySlow(Duration);

impl std::fmt::Display for OnlySlow {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "this is no hang, but a large input that compiles in {:.0} s", self.0.as_secs_f64())
    }
}

impl std::error::Error for OnlySlow {}

/// Passes progress on, and keeps steps for a reduction that has to back up.
pub(super) struct Recorder<'a> {
    observer: &'a dyn Observer,
    history: Mutex<Vec<Vec<Source>>>,
}

impl<'a> Recorder<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { observer, history: Mutex::default() }
    }

    /// The last step that holds under an oracle that has become stricter.
    fn back_up(&self, oracle: &CompilerOracle) -> Result<Option<Vec<Token>>> {
        let mut steps = self.history.lock();
        let (mut holding, mut failing) = (0, steps.len());
        while holding < failing {
            let middle = holding.midpoint(failing);
            if oracle.test(&steps[middle])? == Answer::Interesting { holding = middle + 1 } else { failing = middle }
        }
        steps.truncate(holding);
        Ok(steps.last().map(|sources| tokens_of(sources)))
    }
}

impl Observer for Recorder<'_> {
    fn tested(&self, progress: Progress) {
        self.observer.tested(progress);
    }

    fn improved(&self, sources: &[Source]) {
        let bytes = |sources: &[Source]| sources.iter().map(|source| source.text.len()).sum::<usize>() as f64;
        let mut history = self.history.lock();
        if history.last().is_none_or(|last| bytes(sources) <= STEP * bytes(last)) {
            history.push(sources.to_vec());
        }
        self.observer.improved(sources);
    }
}

/// One text to reduce, by as many runs of the minimizer as that takes.
pub(super) struct Task<'a> {
    pub prepared: &'a Prepared,
    pub start: &'a Start,
    /// What an earlier reduction of the input reached.
    pub earlier: Option<&'a [Source]>,
    pub budget: &'a Stop,
    pub recorder: Recorder<'a>,
}

pub(super) struct Reduction {
    pub case: Case,
    pub is_complete: bool,
    pub oracle_calls: u64,
    pub others: Vec<Case>,
}

/// How a search ended.
struct Searched<'a> {
    /// With the witnesses that were found on the way.
    oracle: CompilerOracle<'a>,
    tokens: Vec<Token>,
    sources: Vec<Source>,
    is_complete: bool,
    oracle_calls: u64,
}

impl<'a> Lab<'a> {
    pub(super) fn reduce(self, task: &Task, rung: Rung) -> Result<Reduction> {
        let (prepared, original) = (task.prepared, task.start.case());
        let Confirmed { failure, compiled, .. } = &prepared.confirmed;
        let runner = self.runner.with_limits(rung.limits).with_stop(self.runner.stop.or(task.budget));
        let compiler = Compiler { runner: &runner, ..self.compiler() };
        let mut oracle =
            CompilerOracle::new(compiler, original.recipe.clone(), failure, &compiled.output, rung.backend);
        oracle.takes_any_exhaustion = task.start.is_from_libraries();
        if oracle.rules.controls == Controls::Work {
            oracle.witnesses.controls = self.working_recipes(&original, failure)?;
        }
        // The host compiler takes several times as long over library text as the failing tool does, and seldom objects
        // to what the front end has accepted. So in these cases it is asked only about the result.
        let is_valid_cpp = prepared.origin == InputOrigin::Campaign(Validity::Valid)
            && !failure.after_errors
            && original.sources[0].language() == Language::Cpp;
        let mut strict = oracle.clone();
        if is_valid_cpp && strict.rules.host_checks.is_empty() {
            strict.rules.host_checks.push(HostCheck::Errors);
        }
        strict.witnesses.hosts =
            strict.rules.host_checks.iter().map(|&check| HostWitness::new(check, &original)).collect();
        strict.witnesses.device_rules = DeviceRules::of(&original.sources);
        let oracle = if task.start.is_from_libraries() && !oracle.rules.checks_library_text {
            let device_rules = strict.witnesses.device_rules.with_definitions_of(&[]);
            oracle.with_witnesses(Witnesses { device_rules, ..oracle.witnesses.clone() })
        } else {
            let hosts = strict.witnesses.hosts.iter().filter(|host| oracle.rules.host_checks.contains(&host.check));
            oracle.with_witnesses(Witnesses { hosts: hosts.cloned().collect(), ..strict.witnesses.clone() })
        };

        let mut searched = self.search(&oracle, task)?;
        if searched.is_complete && oracle.witnesses.hosts.is_empty() && self.is_refused(&strict, &searched.sources)? {
            tracing::debug!("the host compiler does not accept the result, so the reduction backs up");
            let again = self.search(&strict, task)?;
            let oracle_calls = searched.oracle_calls + again.oracle_calls;
            searched = Searched { oracle_calls, ..if again.is_complete { again } else { searched } };
        }
        let Searched { mut oracle, tokens, mut sources, is_complete, oracle_calls } = searched;
        oracle.recipe = oracle.recipe.restricted_to(&sources);
        let is_complete =
            is_complete && self.unless_timed_out(flags::minimize(&mut oracle, &sources, self.jobs))?.is_some();
        if !is_complete && prepared.origin != InputOrigin::User {
            oracle.runner.stop = self.runner.stop.within(Some(GRACE));
            let mut reducer = Reducer::new(tokens, &oracle, &task.recorder, self.jobs)?;
            self.unless_timed_out(reducer.anonymize())?;
            sources = reducer.sources();
        }
        let case = Case { sources, recipe: oracle.recipe.clone() };
        Ok(Reduction { case, is_complete, oracle_calls, others: oracle.other_failures() })
    }

    fn search<'b>(self, oracle: &CompilerOracle<'b>, task: &Task) -> Result<Searched<'b>>
    where
        'a: 'b,
    {
        let (prepared, recorder) = (task.prepared, &task.recorder);
        let has_history = !recorder.history.lock().is_empty();
        let start = self.unless_timed_out(recorder.back_up(oracle))?.flatten();
        if has_history && start.is_none() && oracle.failure.kind == Kind::Hang && prepared.confirmed.may_be_only_slow {
            self.rule_out_slowness(&task.start.case(), &oracle.runner.stop)?;
        }
        let start = start.or_else(|| task.earlier.map(tokens_of)).unwrap_or_else(|| task.start.tokens.clone());
        let stages = Stages::new(oracle);
        let mut reducer = Reducer::new(start, oracle, recorder, self.jobs)?;
        let lab: Lab<'b> = self;
        let ended = reducer
            .take_large_steps()
            .and_then(|()| lab.search_with_witnesses(&stages, &mut reducer, task.start.is_from_libraries()));
        Ok(Searched {
            is_complete: self.unless_timed_out(ended)?.is_some(),
            oracle: stages.last().clone(),
            sources: reducer.sources(),
            oracle_calls: reducer.oracle_calls(),
            tokens: reducer.into_tokens(),
        })
    }

    /// A large input is reduced as soon as it passes the usual limits. If no step of that
    /// passes a longer limit, the input is given the time that its size calls for.
    fn rule_out_slowness(self, case: &Case, budget: &Stop) -> Result<()> {
        let limits = limits_for(case.bytes() as u64 + IMPLICIT_BYTES, self.runner.limits);
        if limits.cpu > self.runner.limits.cpu {
            let runner = self.runner.with_limits(limits).with_stop(self.runner.stop.or(budget));
            let compiled = self.unless_timed_out(self.fast.driver(&runner).compile(case))?;
            if let Some(compiled) = compiled.filter(|compiled| compiled.verdict == Verdict::Pass) {
                bail!(OnlySlow(compiled.cpu));
            }
        }
        Ok(())
    }

    /// With no time left to tell, it is not: the report weighs the evidence by itself.
    fn is_refused(self, strict: &CompilerOracle, sources: &[Source]) -> Result<bool> {
        let case = strict.recipe.case(sources.to_vec());
        for host in &strict.witnesses.hosts {
            if self.unless_timed_out(strict.new_complaints(host, &case))?.is_some_and(|found| !found.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
