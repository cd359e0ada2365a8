//! Reduces a confirmed failure with the cheapest oracle that keeps it, and confirms the result.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::{Analysis, Confirmed, Lab, Validity};
use crate::compile::{Case, Failure, Interrupted, Limits, Recipe, Stage, Stop, Workspace};
use crate::minimize::{
    Answer, Backend, CompilerOracle, NotInteresting, Observer, Oracle, Progress, Reducer, flags, gather, parallel_map,
    tokens_of,
};
use crate::syntax::{Layout, Source, Token, print_files};

/// Shares of the limit, for a hang or a blow-up, that can stand in for the whole.
const SHORT_LIMITS: [f64; 4] = [0.0125, 0.1, 0.35, 1.0];
/// A candidate that takes this many times as long as the input did is given up.
const SLOWDOWN: u32 = 4;
pub(super) const LEAST_CPU_LIMIT: Duration = Duration::from_secs(2);
/// For renaming, after the time for reducing is up.
const GRACE: Duration = Duration::from_secs(10);
/// An input with more tokens is taken to hold library text, which reducing easily makes invalid.
const FROM_LIBRARIES: usize = 5_000;
const RUNS_FOR_RATE: u32 = 16;
const FLAKY_ATTEMPTS: u32 = 6;

/// A failure with a case that needs nothing from the user's folders.
pub struct Prepared {
    pub confirmed: Confirmed,
    pub tokens: Vec<Token>,
    pub recipe: Recipe,
    pub input: Validity,
    pub original_tokens: usize,
}

impl Prepared {
    /// Changes with the command and with any file that it reads.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        (&self.recipe, &self.confirmed.failure.id).hash(&mut hasher);
        self.tokens.iter().for_each(|token| token.text.hash(&mut hasher));
        hasher.finish()
    }

    fn case(&self) -> Case {
        self.recipe.case(print_files(&self.tokens, Layout::Readable).into_iter().map(|file| file.source).collect())
    }
}

pub struct Shrunk {
    pub analysis: Analysis,
    /// Cases that failed in other ways on the way. They are not confirmed yet.
    pub others: Vec<Case>,
    /// The least that show the failure.
    limits: Limits,
}

/// Passes progress on, and keeps each step for a reduction that has to back up.
struct Recorder<'a> {
    observer: &'a dyn Observer,
    history: Option<Mutex<Vec<Vec<Source>>>>,
}

impl Observer for Recorder<'_> {
    fn tested(&self, progress: Progress) {
        self.observer.tested(progress);
    }

    fn improved(&self, sources: &[Source]) {
        self.history.iter().for_each(|history| history.lock().push(sources.to_vec()));
        self.observer.improved(sources);
    }
}

/// One run of the minimizer.
struct Reduction {
    case: Case,
    is_complete: bool,
    oracle_calls: u64,
    others: Vec<Case>,
}

impl Lab<'_> {
    pub fn prepare(self, recipe: &Recipe, cwd: &Path, confirmed: Confirmed, input: Validity) -> Result<Prepared> {
        let (tokens, recipe) = gather(self.driver(), recipe, cwd, &confirmed.failure, &confirmed.compiled.output)?;
        Ok(Prepared { confirmed, original_tokens: tokens.len().saturating_sub(1), tokens, recipe, input })
    }

    pub fn prepare_case(self, case: &Case, confirmed: Confirmed, input: Validity) -> Result<Prepared> {
        let workspace = Workspace::new()?;
        workspace.write_all(&case.sources)?;
        self.prepare(&case.recipe, workspace.path(), confirmed, input)
    }

    /// Reduces until done or until `budget` stops it. A case that is done gets its flags, control and matrix.
    pub fn shrink(self, prepared: &Prepared, budget: &Stop, observer: &dyn Observer) -> Result<Shrunk> {
        let mut shrunk = self.shrink_only(prepared, budget, observer)?;
        if shrunk.analysis.is_minimized {
            Lab { runner: &self.runner.with_limits(prepared.confirmed.limits), ..self }
                .investigate(&mut shrunk.analysis, shrunk.limits)?;
        }
        Ok(shrunk)
    }

    pub(super) fn shrink_only(self, prepared: &Prepared, budget: &Stop, observer: &dyn Observer) -> Result<Shrunk> {
        let started = Instant::now();
        let Confirmed { failure, limits, attempts, .. } = &prepared.confirmed;
        let runner = self.runner.with_limits(*limits);
        let lab = Lab { runner: &runner, ..self };
        let recorder = Recorder { observer, history: failure.kind.is_exhaustion().then(Mutex::default) };
        let patient = Backend::Driver { attempts: if failure.kind.is_exhaustion() { 1 } else { FLAKY_ATTEMPTS } };
        // A forked tool has one address layout, so a crash that depends on it needs fresh processes.
        let backends = [Backend::Fast, Backend::Driver { attempts: 1 }, patient].into_iter().skip(if *attempts > 1 {
            2
        } else {
            0
        });
        let cheaper = Limits {
            cpu: (prepared.confirmed.compiled.cpu * SLOWDOWN).clamp(LEAST_CPU_LIMIT.min(limits.cpu), limits.cpu),
            ..*limits
        };
        let ladder: Vec<(Backend, Limits)> = match failure.kind.is_exhaustion() {
            true => SHORT_LIMITS
                .iter()
                .map(|&share| (Backend::Fast, shortened(*limits, share)))
                .chain([(patient, *limits)])
                .collect(),
            false => backends.map(|backend| (backend, cheaper)).collect(),
        };
        let (mut oracle_calls, mut others, mut outlasted) = (0, Vec::new(), Duration::ZERO);
        for (backend, oracle_limits) in ladder {
            if oracle_limits.cpu <= outlasted && oracle_limits.cpu < limits.cpu {
                continue;
            }
            let reduction = match lab.reduce(prepared, backend, oracle_limits, budget, &recorder) {
                Err(error) if error.is::<NotInteresting>() => continue,
                reduction => reduction?,
            };
            oracle_calls += reduction.oracle_calls;
            others.extend(reduction.others);
            let (case, result) = match lab.confirm_again(&reduction.case, failure)? {
                Err(_) if !reduction.is_complete => (prepared.case(), Ok((prepared.confirmed.clone(), None))),
                result => (reduction.case, result),
            };
            match result {
                Ok((confirmed, rate)) => {
                    let ptx = lab.ptx_of(&case, &confirmed, budget)?;
                    let mut analysis = lab.describe(case, &confirmed, prepared.input)?;
                    (analysis.is_minimized, analysis.original_tokens) =
                        (reduction.is_complete, prepared.original_tokens);
                    (analysis.oracle_calls, analysis.seconds, analysis.rate, analysis.ptx) =
                        (oracle_calls, started.elapsed().as_secs_f64(), rate, ptx);
                    return Ok(Shrunk { analysis, others, limits: oracle_limits });
                }
                Err(cpu) => outlasted = cpu,
            }
        }
        bail!(NotInteresting)
    }

    fn reduce(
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
        if failure.stage == Stage::Program {
            *oracle.controls.get_mut() = self.working_recipes(&original, failure)?;
        }
        let is_from_libraries = prepared.original_tokens > FROM_LIBRARIES;
        if is_from_libraries && failure.stage != Stage::Program {
            oracle.dismiss_host_witnesses();
        }
        oracle.runner.stop = self.runner.stop.or(budget);
        let start = self
            .survived(restart_point(&oracle, recorder))?
            .flatten()
            .map_or_else(|| prepared.tokens.clone(), |sources| tokens_of(&sources));
        let mut reducer = Reducer::new(start, &oracle, recorder, self.jobs)?;
        let ended = reducer
            .take_large_steps()
            .and_then(|()| self.search_with_witnesses(&oracle, &mut reducer, is_from_libraries));
        let (mut is_complete, mut sources, oracle_calls) =
            (self.survived(ended)?.is_some(), reducer.sources(), reducer.oracle_calls());
        let tokens = reducer.into_tokens();
        oracle.recipe = oracle.recipe.restricted_to(&sources);
        is_complete = is_complete && self.survived(flags::minimize(&mut oracle, &sources, self.jobs))?.is_some();
        if !is_complete {
            oracle.runner.stop = self.runner.stop.within(Some(GRACE));
            let mut reducer = Reducer::new(tokens, &oracle, recorder, self.jobs)?;
            self.survived(reducer.anonymize())?;
            sources = reducer.sources();
        }
        Ok(Reduction {
            case: Case { sources, recipe: oracle.recipe.clone() },
            is_complete,
            oracle_calls,
            others: oracle.other_failures(),
        })
    }

    /// `None` if only the time for reducing ran out, which is no error.
    pub(super) fn survived<T>(self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is::<Interrupted>() => self.runner.stop.check().map(|()| None),
            result => result.map(Some),
        }
    }

    /// With the rate of a failure that comes and goes; or else the CPU time in which the case ended otherwise.
    #[expect(clippy::type_complexity, reason = "used once")]
    fn confirm_again(
        self,
        case: &Case,
        failure: &Failure,
    ) -> Result<Result<(Confirmed, Option<(u32, u32)>), Duration>> {
        let is_same = |found: &Failure| {
            found.id == failure.id || failure.stage == Stage::Program && found.symptom == failure.symptom
        };
        let run = |_: &u32| self.driver().compile(case);
        let first_runs = if failure.kind.is_exhaustion() { 1 } else { 2 };
        let mut runs = parallel_map(self.jobs, &Vec::from_iter(0..first_runs), run)?;
        if first_runs > 1 && !runs.iter().all(|compiled| compiled.verdict.failure().is_some_and(is_same)) {
            runs.extend(parallel_map(self.jobs, &Vec::from_iter(first_runs..RUNS_FOR_RATE), run)?);
        }
        let (total, cpu) = (runs.len() as u32, runs[0].cpu);
        runs.retain(|compiled| compiled.verdict.failure().is_some_and(is_same));
        let rate = Some((runs.len() as u32, total)).filter(|(shown, total)| shown < total);
        let confirmed = runs.pop().and_then(|compiled| {
            Some(Confirmed {
                failure: compiled.verdict.failure()?.clone(),
                compiled,
                limits: self.runner.limits,
                attempts: 1,
            })
        });
        Ok(confirmed.map(|confirmed| (confirmed, rate)).ok_or(cpu))
    }
}

/// The same limits, reached after `share` of the way.
fn shortened(limits: Limits, share: f64) -> Limits {
    /// What a tool takes for a few lines.
    const NORMAL_MEMORY: u64 = 128 << 20;
    let memory = ((limits.memory as f64 * share) as u64).max(NORMAL_MEMORY.min(limits.memory));
    Limits { cpu: limits.cpu.mul_f64(share), memory, ..limits }
}

/// After a limit proved too short: the last step of the earlier reduction that holds under the new one.
fn restart_point(oracle: &CompilerOracle, recorder: &Recorder) -> Result<Option<Vec<Source>>> {
    let Some(history) = &recorder.history else { return Ok(None) };
    let mut steps = std::mem::take(&mut *history.lock());
    let (mut holding, mut failing) = (0, steps.len());
    while holding < failing {
        let middle = holding.midpoint(failing);
        if oracle.test(&steps[middle])? == Answer::Interesting { holding = middle + 1 } else { failing = middle }
    }
    steps.truncate(holding);
    let last = steps.last().cloned();
    *history.lock() = steps;
    Ok(last)
}
