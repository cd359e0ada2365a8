//! Reduces a confirmed failure with the cheapest oracle that keeps it, and confirms the result.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::prepare::Start;
use super::reduction::{Recorder, Task};
use super::{Analysis, Confirmed, InputOrigin, Lab, Prepared, Validity};
use crate::failure::Input;
use crate::minimize::{NotInteresting, Observer};
use crate::nvcc::Case;
use crate::process::{Interrupted, Limits, Stop, parallel_map};
use crate::syntax::Source;
use crate::verdict::{Compiled, Failure};

const RUNS_FOR_RATE: u32 = 16;

pub(super) struct Shrunk {
    pub analysis: Analysis,
    /// Cases that failed in other ways on the way. They are not confirmed yet.
    pub others: Vec<Case>,
    /// The least that show the failure.
    pub limits: Limits,
}

/// What the real nvcc makes of a reduced case.
enum Confirmation {
    /// `rate` says in how many of how many runs, for a failure that comes and goes.
    Shows {
        confirmed: Box<Confirmed>,
        rate: Option<(u32, u32)>,
    },
    EndsOtherwise {
        cpu: Duration,
    },
}

impl Lab<'_> {
    /// Goes on from `earlier`, which an earlier reduction reached, if there is one.
    pub(super) fn shrink(
        self,
        prepared: &Prepared,
        earlier: Option<&[Source]>,
        budget: &Stop,
        observer: &dyn Observer,
    ) -> Result<Shrunk> {
        let runner = self.runner.with_limits(prepared.confirmed.limits);
        let started = Instant::now();
        for start in &prepared.starts {
            let task = Task { prepared, start, earlier, budget, recorder: Recorder::new(observer) };
            let climbed = Lab { runner: &runner, ..self }.climb_ladder(&task);
            let Some(climbed) = prepared.origin.unless_late(&runner.stop, climbed)? else {
                return self.unreduced(prepared, started);
            };
            let Some(mut shrunk) = climbed else {
                tracing::debug!("the text of {} tokens does not show the failure", start.tokens.len());
                continue;
            };
            // A result that still reads the user's headers is not finished, and not for sharing.
            let steps = &shrunk.analysis.case.recipe.steps;
            shrunk.analysis.is_minimized &=
                !steps.iter().any(|step| ["-I", "-isystem", "-include"].iter().any(|option| step.has(option)));
            return Ok(shrunk);
        }
        bail!(NotInteresting)
    }

    /// The input in one piece, for when there is no time left to confirm a smaller case.
    fn unreduced(self, prepared: &Prepared, started: Instant) -> Result<Shrunk> {
        let runner = self.runner.with_stop(self.runner.stop.without_deadline());
        let case = prepared.starts[0].case();
        let analysis = Lab { runner: &runner, ..self }.describe(case, &prepared.confirmed, Validity::Unknown)?;
        let analysis = Analysis { seconds: started.elapsed().as_secs_f64(), ..analysis };
        Ok(Shrunk { analysis, others: Vec::new(), limits: prepared.confirmed.limits })
    }

    /// Tries each way to test a candidate, until one gives a result that the real nvcc confirms.
    fn climb_ladder(self, task: &Task) -> Result<Option<Shrunk>> {
        let (started, prepared) = (Instant::now(), task.prepared);
        let Confirmed { failure, limits, attempts, compiled, .. } = &prepared.confirmed;
        let (mut oracle_calls, mut others, mut outlasted) = (0, Vec::new(), Duration::ZERO);
        for rung in failure.model().ladder(*limits, compiled.cpu, *attempts > 1) {
            if failure.kind.is_exhaustion() && rung.limits.cpu <= outlasted && rung.limits.cpu < limits.cpu {
                continue;
            }
            let reduction = match self.reduce(task, rung) {
                Err(error) if error.is::<NotInteresting>() => continue,
                reduction => reduction?,
            };
            oracle_calls += reduction.oracle_calls;
            others.extend(reduction.others);
            let (case, confirmed, rate) =
                match self.confirm_result(prepared, task.start, reduction.case, reduction.is_complete)? {
                    (case, Confirmation::Shows { confirmed, rate }) => (case, confirmed, rate),
                    (_, Confirmation::EndsOtherwise { cpu }) => {
                        outlasted = cpu;
                        continue;
                    }
                };
            let input =
                if let InputOrigin::Campaign(validity) = prepared.origin { validity } else { Validity::Unknown };
            let analysis = Analysis {
                ptx: self.ptx_of(&case, &confirmed, task.budget)?,
                is_minimized: reduction.is_complete,
                is_generated: matches!(prepared.origin, InputOrigin::Campaign(_)),
                original_tokens: prepared.original_tokens,
                oracle_calls,
                seconds: started.elapsed().as_secs_f64(),
                rate,
                ..self.describe(case, &confirmed, input)?
            };
            return Ok(Some(Shrunk { analysis, others, limits: rung.limits }));
        }
        Ok(None)
    }

    /// Gives the case that the confirmation is about, which may be another than the reduced one.
    fn confirm_result(
        self,
        prepared: &Prepared,
        start: &Start,
        case: Case,
        is_complete: bool,
    ) -> Result<(Case, Confirmation)> {
        let failure = &prepared.confirmed.failure;
        let unreduced =
            || (start.case(), Confirmation::Shows { confirmed: prepared.confirmed.clone().into(), rate: None });
        // Confirming a hang takes its whole limit, which a user who has stopped the reduction does not wait for.
        if failure.kind.is_exhaustion() && !is_complete && prepared.origin == InputOrigin::User {
            return Ok(unreduced());
        }
        let cpu = match self.confirm_again(&case, failure, start.is_from_libraries())? {
            Confirmation::EndsOtherwise { .. } if !is_complete => return Ok(unreduced()),
            Confirmation::EndsOtherwise { cpu } => cpu,
            shows => return Ok((case, shows)),
        };
        let stronger = failure.model().strengthened(&case, failure, cpu, self.runner.limits);
        if let Some(stronger) = stronger.filter(|_| start.is_from_libraries())
            && let shows @ Confirmation::Shows { .. } = self.confirm_again(&stronger, failure, true)?
        {
            return Ok((stronger, shows));
        }
        Ok((case, Confirmation::EndsOtherwise { cpu }))
    }

    /// `None` if only the time for reducing ran out, which is no error.
    pub(super) fn unless_timed_out<T>(self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is::<Interrupted>() => self.runner.stop.check().map(|()| None),
            result => result.map(Some),
        }
    }

    fn confirm_again(self, case: &Case, failure: &Failure, takes_any_exhaustion: bool) -> Result<Confirmation> {
        let model = failure.model();
        let shows = |compiled: &Compiled| {
            compiled.verdict.failure().is_some_and(|found| {
                takes_any_exhaustion && found.is_exhaustion_like(failure) || model.is_same(found, failure, &[])
            })
        };
        let run = |_: &u32| model.confirm(self.compiler(), Input::of(case), failure);
        // What a comparison shows does not come and go.
        let first_runs = if failure.rules().is_expensive || failure.comparison.is_some() { 1 } else { 2 };
        let mut runs = parallel_map(self.jobs, &Vec::from_iter(0..first_runs), run)?;
        if first_runs > 1 && !runs.iter().all(shows) {
            runs.extend(parallel_map(self.jobs, &Vec::from_iter(first_runs..RUNS_FOR_RATE), run)?);
        }
        let (total, cpu) = (runs.len() as u32, runs[0].cpu);
        runs.retain(shows);
        let rate = Some((runs.len() as u32, total)).filter(|(shown, total)| shown < total);
        Ok(match runs.pop().and_then(|compiled| Confirmed::of(compiled, self.runner.limits)) {
            Some(confirmed) => Confirmation::Shows { confirmed: confirmed.into(), rate },
            None => Confirmation::EndsOtherwise { cpu },
        })
    }
}
