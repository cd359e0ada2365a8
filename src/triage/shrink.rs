//! Reduces a confirmed failure with the cheapest oracle that keeps it, and confirms the result.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::reduction::Recorder;
use super::{Analysis, Confirmed, Lab, Prepared};
use crate::minimize::{Backend, NotInteresting, Observer, parallel_map};
use crate::nvcc::Case;
use crate::process::{Interrupted, Limits, Stop};
use crate::syntax::{Source, TokenKind, pieces};
use crate::verdict::{Failure, Kind, Stage};

/// Shares of the limit, for a hang or a blow-up, that can stand in for the whole.
const SHORT_LIMITS: [f64; 4] = [0.0125, 0.1, 0.35, 1.0];
/// A candidate that takes this many times as long as the input did is given up.
const SLOWDOWN: u32 = 4;
pub(super) const LEAST_CPU_LIMIT: Duration = Duration::from_secs(2);
const ENLARGEMENT: u32 = 4;
const RUNS_FOR_RATE: u32 = 16;
const FLAKY_ATTEMPTS: u32 = 6;

pub struct Shrunk {
    pub analysis: Analysis,
    /// Cases that failed in other ways on the way. They are not confirmed yet.
    pub others: Vec<Case>,
    /// The least that show the failure.
    limits: Limits,
}

impl Lab<'_> {
    /// Reduces until done or until `budget` stops it. A case that is done gets its flags, control and matrix.
    pub fn shrink(self, prepared: &Prepared, budget: &Stop, observer: &dyn Observer) -> Result<Shrunk> {
        let mut shrunk = match (self.shrink_only(prepared, budget, observer), &prepared.as_written) {
            (Err(error), Some((tokens, recipe))) if error.is::<NotInteresting>() && prepared.earlier.is_none() => {
                tracing::info!(
                    "the failure does not show once the source is preprocessed, so it is reduced as it was written"
                );
                self.shrink_as_written(
                    &Prepared { tokens: tokens.clone(), recipe: recipe.clone(), ..prepared.clone() },
                    budget,
                    observer,
                )?
            }
            (shrunk, _) => shrunk?,
        };
        if shrunk.analysis.is_minimized {
            Lab { runner: &self.runner.with_limits(prepared.confirmed.limits), ..self }
                .investigate(&mut shrunk.analysis, shrunk.limits)?;
        }
        Ok(shrunk)
    }

    /// A result that still reads the user's headers is not finished, and not for sharing.
    fn shrink_as_written(self, prepared: &Prepared, budget: &Stop, observer: &dyn Observer) -> Result<Shrunk> {
        let mut shrunk = self.shrink_only(prepared, budget, observer)?;
        let steps = &shrunk.analysis.case.recipe.steps;
        shrunk.analysis.is_minimized &=
            !steps.iter().any(|step| ["-I", "-isystem", "-include"].iter().any(|option| step.has(option)));
        Ok(shrunk)
    }

    pub(super) fn shrink_only(self, prepared: &Prepared, budget: &Stop, observer: &dyn Observer) -> Result<Shrunk> {
        let started = Instant::now();
        let Confirmed { failure, limits, attempts, .. } = &prepared.confirmed;
        let runner = self.runner.with_limits(*limits);
        let lab = Lab { runner: &runner, ..self };
        let recorder = Recorder::new(observer);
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
            // Confirming a hang takes its whole limit, which a reduction that was stopped has no time for.
            let result = match failure.kind.is_exhaustion() && !reduction.is_complete && prepared.is_private {
                true => Err(Duration::ZERO),
                false => lab.confirm_again(&reduction.case, failure, prepared.is_from_libraries())?,
            };
            let (case, result) = match result {
                Err(_) if !reduction.is_complete => (prepared.case(), Ok((prepared.confirmed.clone(), None))),
                // Slowness that grows with a size has often been reduced to just under the limit.
                Err(cpu)
                    if prepared.is_from_libraries()
                        && failure.kind == Kind::Hang
                        && cpu * ENLARGEMENT >= limits.cpu =>
                {
                    let larger = enlarged(&reduction.case);
                    let result =
                        if larger == reduction.case { Err(cpu) } else { lab.confirm_again(&larger, failure, true)? };
                    (larger, result.map_err(|_| cpu))
                }
                result => (reduction.case, result),
            };
            match result {
                Ok((confirmed, rate)) => {
                    let ptx = lab.ptx_of(&case, &confirmed, budget)?;
                    let mut analysis = lab.describe(case, &confirmed, prepared.input)?;
                    (analysis.is_minimized, analysis.original_tokens) =
                        (reduction.is_complete, prepared.original_tokens());
                    (analysis.oracle_calls, analysis.seconds, analysis.rate, analysis.ptx) =
                        (oracle_calls, started.elapsed().as_secs_f64(), rate, ptx);
                    return Ok(Shrunk { analysis, others, limits: oracle_limits });
                }
                Err(cpu) => outlasted = cpu,
            }
        }
        bail!(NotInteresting)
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
        takes_any_exhaustion: bool,
    ) -> Result<Result<(Confirmed, Option<(u32, u32)>), Duration>> {
        let is_same = |found: &Failure| {
            let is_alike = takes_any_exhaustion && found.is_exhaustion_like(failure);
            found.id == failure.id || is_alike || failure.stage == Stage::Program && found.symptom == failure.symptom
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

/// With its largest number multiplied, wherever that stands.
fn enlarged(case: &Case) -> Case {
    let number = |(kind, piece): (TokenKind, &str)| piece.parse::<u32>().ok().filter(|_| kind == TokenKind::Number);
    let largest =
        case.sources.iter().flat_map(|source| pieces(&source.text, source.language())).filter_map(number).max();
    let enlarge = |source: &Source| {
        let texts = pieces(&source.text, source.language()).map(|piece| match number(piece) {
            Some(value) if Some(value) == largest => (u64::from(value) * u64::from(ENLARGEMENT)).to_string(),
            _ => piece.1.to_owned(),
        });
        Source::new(&source.name, texts.collect::<String>())
    };
    Case { sources: case.sources.iter().map(enlarge).collect(), recipe: case.recipe.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_largest_number_is_enlarged() {
        let case = |text: &str| Case::new(vec![Source::new("a.cu", text)], ["-c"]);
        assert_eq!(
            enlarged(&case("int a[512], b[2];\nint c512[512];\n")),
            case("int a[2048], b[2];\nint c512[2048];\n")
        );
    }
}
