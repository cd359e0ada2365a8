//! One run of the minimizer, with one way to compile and one set of limits.

use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::{Confirmed, Lab, Prepared};
use crate::minimize::{Answer, Backend, CompilerOracle, Observer, Oracle, Progress, Reducer, flags, tokens_of};
use crate::nvcc::{Case, limits_for};
use crate::process::{Limits, Stop};
use crate::syntax::{Source, Token};
use crate::verdict::{Kind, Stage, Verdict};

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

pub(super) struct Reduction {
    pub case: Case,
    pub is_complete: bool,
    pub oracle_calls: u64,
    pub others: Vec<Case>,
}

/// How a search ended.
struct Searched {
    tokens: Vec<Token>,
    sources: Vec<Source>,
    is_complete: bool,
    oracle_calls: u64,
}

impl<'a> Lab<'a> {
    pub(super) fn reduce(
        self,
        prepared: &Prepared,
        backend: Backend,
        limits: Limits,
        budget: &Stop,
        recorder: &Recorder,
    ) -> Result<Reduction> {
        let (Confirmed { failure, compiled, .. }, original) = (&prepared.confirmed, prepared.case());
        let mut oracle = CompilerOracle::new(
            self.fast,
            self.runner.with_limits(limits),
            &original,
            failure,
            &compiled.output,
            backend,
        );
        oracle.takes_any_exhaustion = prepared.is_from_libraries();
        if failure.stage == Stage::Program {
            *oracle.controls.get_mut() = self.working_recipes(&original, failure)?;
        }
        oracle.runner.stop = self.runner.stop.or(budget);
        // The host compiler takes several times as long over library text as the failing tool does, so it is asked late.
        let is_validated_late = prepared.is_from_libraries() && failure.stage != Stage::Program;
        if is_validated_late {
            oracle.dismiss_host_witnesses();
        }
        let mut searched = self.search(&oracle, prepared, recorder)?;
        if is_validated_late && searched.is_complete && !self.is_as_valid_as(&original, &oracle, &searched)? {
            tracing::info!("the host compiler does not accept the result, so the reduction backs up");
            oracle.set_host_witnesses(&original, &[]);
            let again = self.search(&oracle, prepared, recorder)?;
            let oracle_calls = searched.oracle_calls + again.oracle_calls;
            searched = Searched { oracle_calls, ..if again.is_complete { again } else { searched } };
        }
        let Searched { tokens, mut sources, is_complete, oracle_calls } = searched;
        oracle.recipe = oracle.recipe.restricted_to(&sources);
        let is_complete = is_complete && self.survived(flags::minimize(&mut oracle, &sources, self.jobs))?.is_some();
        if !is_complete && !prepared.is_private {
            oracle.runner.stop = self.runner.stop.within(Some(GRACE));
            let mut reducer = Reducer::new(tokens, &oracle, recorder, self.jobs)?;
            self.survived(reducer.anonymize())?;
            sources = reducer.sources();
        }
        let case = Case { sources, recipe: oracle.recipe.clone() };
        Ok(Reduction { case, is_complete, oracle_calls, others: oracle.other_failures() })
    }

    fn search<'b>(self, oracle: &CompilerOracle<'b>, prepared: &Prepared, recorder: &Recorder) -> Result<Searched>
    where
        'a: 'b,
    {
        let has_history = !recorder.history.lock().is_empty();
        let start = self.survived(recorder.back_up(oracle))?.flatten();
        if has_history && start.is_none() && oracle.failure.kind == Kind::Hang && prepared.is_private {
            self.rule_out_slowness(&prepared.case(), &oracle.runner.stop)?;
        }
        let start =
            start.or_else(|| prepared.earlier.as_deref().map(tokens_of)).unwrap_or_else(|| prepared.tokens.clone());
        let mut reducer = Reducer::new(start, oracle, recorder, self.jobs)?;
        let lab: Lab<'b> = self;
        let ended = reducer
            .take_large_steps()
            .and_then(|()| lab.search_with_witnesses(oracle, &mut reducer, prepared.is_from_libraries()));
        let is_complete = self.survived(ended)?.is_some();
        Ok(Searched {
            is_complete,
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
            let compiled = self.survived(self.fast.driver(&runner).compile(case))?;
            if let Some(compiled) = compiled.filter(|compiled| compiled.verdict == Verdict::Pass) {
                bail!(OnlySlow(compiled.cpu));
            }
        }
        Ok(())
    }

    /// With no time left to tell, it counts as valid: the report weighs the evidence by itself.
    fn is_as_valid_as(self, original: &Case, oracle: &CompilerOracle, searched: &Searched) -> Result<bool> {
        Ok(self.survived(oracle.is_as_valid_as(original, &searched.sources))?.unwrap_or(true))
    }
}
