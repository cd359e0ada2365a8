//! Does jobs. All that it remembers only saves time.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Job, JobResult, Reduction, WorkerStatus};
use crate::execute::gpu::Device;
use crate::failure::{Comparisons, Input};
use crate::generate::Grammar;
use crate::known::Matcher;
use crate::minimize::Observer;
use crate::nvcc::{Case, FastPath};
use crate::process::{Confinement, DiskFull, Interrupted, Runner, Stop, Workspace, cpu_time};
use crate::store::SubmissionOutcome;
use crate::toolkit::Toolkit;
use crate::triage::wrong_code::Checker;
use crate::triage::{Attribution, Confirmed, Effort, InputOrigin, Lab, Reproduced, Trigger, replay};
use crate::verdict::Verdict;

/// Of the time of a submission, for reducing it. The rest is for confirming the result, and for the matrix.
const REDUCING_SHARE: f64 = 2.0 / 3.0;

pub struct Worker {
    pub grammar: Arc<Grammar>,
    pub toolkits: Vec<Arc<FastPath>>,
    pub device: Option<Arc<dyn Device>>,
    pub slots: usize,
    pub(super) memory: Mutex<Memory>,
    pub(super) catalogue: Matcher,
    confinement: OnceLock<Result<Arc<Confinement>, String>>,
}

#[derive(Default)]
pub(super) struct Memory {
    /// For each signature of the fast path: how often it was seen, and that of the real command if it failed too.
    pub confirmed: FxHashMap<String, (u32, Option<String>)>,
    pub cpu_on_slow_programs: Duration,
    cpu_reported: Duration,
}

impl Worker {
    pub fn new(grammar: Arc<Grammar>, toolkits: &[Toolkit], device: Option<Arc<dyn Device>>, slots: usize) -> Self {
        Self {
            grammar,
            toolkits: toolkits.iter().map(|toolkit| Arc::new(FastPath::for_jobs(toolkit.clone(), slots))).collect(),
            device,
            slots,
            memory: Mutex::default(),
            catalogue: Matcher::default(),
            confinement: OnceLock::new(),
        }
    }

    pub fn status(&self, name: String) -> WorkerStatus {
        WorkerStatus {
            name,
            slots: self.slots,
            toolkits: self.toolkits.iter().map(|fast| fast.toolkit.build).collect(),
            has_gpu: self.device.is_some(),
        }
    }

    /// For submissions. The first call tries it out.
    pub fn confinement(&self) -> Result<Arc<Confinement>> {
        let toolkits = self.toolkits.iter().map(|fast| fast.toolkit.clone()).collect_vec();
        let tried =
            self.confinement.get_or_init(|| crate::nvcc::confinement(&toolkits).map_err(|error| format!("{error:#}")));
        tried.clone().map_err(anyhow::Error::msg)
    }

    /// Why confinement failed, if it was tried and did.
    pub(super) fn unconfined(&self) -> Option<String> {
        self.confinement.get()?.clone().err()
    }

    /// The CPU seconds of this process and its children since the last call.
    pub fn take_cpu_seconds(&self) -> f64 {
        let mut memory = self.memory.lock();
        let used = cpu_time();
        used.saturating_sub(std::mem::replace(&mut memory.cpu_reported, used)).as_secs_f64()
    }

    /// Fails only if the job should be tried again: when stopped, or for lack of disk space.
    pub fn execute(&self, job: &Job, stop: &Stop, observer: &dyn Observer) -> Result<JobResult> {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.attempt(job, stop, observer)));
        FastPath::rest();
        match result {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(error)) if stop.is_requested() || error.is::<DiskFull>() => Err(error),
            Ok(Err(error)) => Ok(JobResult::Failed(format!("{error:#}"))),
            Err(_) => Ok(JobResult::Failed("ciccada itself failed on it".into())),
        }
    }

    fn attempt(&self, job: &Job, stop: &Stop, observer: &dyn Observer) -> Result<JobResult> {
        let fast = self
            .toolkits
            .iter()
            .find(|fast| fast.toolkit.build == job.toolkit())
            .with_context(|| format!("this worker lacks CUDA {}", job.toolkit()))?;
        let runner = Runner { stop: stop.clone(), ..Runner::default() };
        let lab = Lab { matrix: &self.toolkits, references: &self.toolkits, ..Lab::new(fast, &runner) };
        let mut result = match job {
            Job::Fuzz(batch) => self.fuzz(lab, batch).map(JobResult::Fuzzed),
            Job::Replay { analysis, .. } => replay(lab.driver(), analysis, false).map(JobResult::Replayed),
            Job::Minimize(reduction) if reduction.failure.miscompile.is_some() => {
                let checker = Checker::new(lab, self.device.as_deref());
                let analysis = checker.reduce(&reduction.input.case, &reduction.failure, reduction.time, observer)?;
                Ok(JobResult::Minimized { analysis: Box::new(analysis), others: Vec::new() })
            }
            Job::Minimize(reduction) => minimize(lab, reduction, observer),
            Job::Submission { case, baseline, time, .. } => {
                let toolkits = self.toolkits.iter().map(|fast| fast.toolkit.clone()).collect_vec();
                let confinement = Some(self.confinement()?);
                let runner = Runner { stop: stop.within(Some(*time)), confinement, ..Runner::default() };
                let budget = Stop::default().within(Some(time.mul_f64(REDUCING_SHARE)));
                // Caches of its own, so that nothing of one user's file outlives the job.
                let matrix = toolkits.into_iter().map(FastPath::new).map(Arc::new).collect_vec();
                let fast = &FastPath::new(fast.toolkit.clone());
                match submission(
                    Lab { fast, matrix: &matrix, references: &matrix, runner: &runner, jobs: self.slots },
                    case,
                    &Comparisons { baseline: *baseline, ..Comparisons::default() },
                    &budget,
                    observer,
                ) {
                    Err(error) if error.is::<Interrupted>() => {
                        bail!("it took more than {}, the service's limit", humantime::format_duration(*time))
                    }
                    result => result,
                }
            }
        }?;
        self.look_up(lab, job, &mut result);
        Ok(result)
    }
}

fn minimize(lab: Lab, reduction: &Reduction, observer: &dyn Observer) -> Result<JobResult> {
    let Reduction { failure, input, .. } = reduction;
    let is_same = |confirmed: &Confirmed| {
        confirmed.failure.id == failure.id
            || reduction.failed_on != reduction.toolkit && confirmed.failure.resembles(failure)
    };
    let confirmed =
        (0..3).map(|_| lab.confirm_as(&input.case, failure)).filter_map(Result::transpose).next().transpose()?;
    let confirmed = confirmed.filter(is_same).context("its input no longer fails in that way")?;
    let (origin, budget) = (InputOrigin::Campaign(input.validity), Stop::default().within(Some(reduction.time)));
    let minimized = lab.minimize(Input::of(&input.case), confirmed, origin, &budget, observer)?;
    let mut others = lab.other_failures(&minimized, &budget)?;
    let trigger = Trigger::of(&minimized.analysis);
    for input in reduction.unsorted.iter().filter(|_| trigger.is_reduced) {
        let Some(Confirmed { failure, compiled, .. }) = lab.confirm(&input.case)?.filter(is_same) else { continue };
        if let Attribution::Unexplained(case) = lab.attribute(&input.case, &compiled, &failure, &[&trigger])?
            && let Some(confirmed) = lab.confirm(&case)?
        {
            others.push(lab.describe(case, &confirmed, input.validity)?);
        }
    }
    Ok(JobResult::Minimized { analysis: Box::new(minimized.analysis), others })
}

fn submission(
    lab: Lab,
    case: &Case,
    comparisons: &Comparisons,
    budget: &Stop,
    observer: &dyn Observer,
) -> Result<JobResult> {
    let workspace = Workspace::new()?;
    workspace.write_all(&case.sources)?;
    let confirmed = match lab.reproduce(&case.recipe, workspace.path(), Effort::Repeated, comparisons)? {
        Reproduced::Failure(confirmed) => *confirmed,
        Reproduced::NoFailure(seen) => {
            let output = seen.compiled.output.lines().take(100).join("\n");
            let reason = if seen.compiled.verdict == Verdict::Pass {
                "it compiles".into()
            } else {
                format!("it has an ordinary error:\n{output}")
            };
            let reason = [reason].into_iter().chain(seen.explanation).join("\n");
            return Ok(JobResult::Submission { outcome: SubmissionOutcome::NoReport(reason), others: Vec::new() });
        }
    };
    let minimized = lab.minimize(Input::of(case), confirmed, InputOrigin::Upload, budget, observer)?;
    let others = lab.runner.stop.unless_late(lab.other_failures(&minimized, budget))?.unwrap_or_default();
    Ok(JobResult::Submission { outcome: SubmissionOutcome::Report(Box::new(minimized.analysis)), others })
}
