//! The jobs that one worker has under way, and what it tells the coordinator of them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Job, Priority, WorkerStatus};
use crate::generate::Target;
use crate::minimize::{Observer, Progress};
use crate::process::Stop;
use crate::toolkit::BuildId;

/// What a worker says of itself, every few seconds or more often.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    #[serde(flatten)]
    pub status: WorkerStatus,
    pub jobs: Vec<Activity>,
    /// Why it takes no submissions.
    pub unconfined: Option<String>,
}

/// A job under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Activity {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ticket: String,
    pub job: Priority,
    /// The id of a finding, or what a batch is made of.
    pub subject: String,
    pub toolkit: BuildId,
    pub seconds: u64,
    pub progress: Option<Progress>,
}

impl Activity {
    fn of(job: &Job) -> Self {
        let subject = match job {
            Job::Submission { .. } => String::new(),
            Job::Replay { id, .. } => id.clone(),
            Job::Minimize(reduction) => reduction.id.clone(),
            Job::Fuzz(batch) => {
                let programs = match batch.target {
                    _ if batch.corpus_file.is_some() => "mutants of the corpus",
                    Target::Cuda => "CUDA C++",
                    Target::Linked => "linked units",
                    Target::Ptx => "PTX",
                    Target::Nvrtc => "NVRTC",
                    _ => "wrong code",
                };
                format!("{programs}, {}", batch.arch)
            }
        };
        Self { ticket: job.ticket(), job: job.priority(), subject, toolkit: job.toolkit(), seconds: 0, progress: None }
    }

    /// For all to see. A submission's ticket holds its id, which opens its result.
    pub(super) fn public(self) -> Self {
        let progress = self.progress.filter(|_| self.job != Priority::Submission);
        Self { ticket: String::new(), progress, ..self }
    }
}

#[derive(Default)]
pub(super) struct Activities {
    running: Mutex<Vec<Weak<RunningJob>>>,
    tests: Arc<AtomicU64>,
}

/// Is listed until it is dropped.
pub(super) struct RunningJob {
    /// Also requested when the job is cancelled.
    pub stop: Stop,
    activity: Mutex<Activity>,
    started: Instant,
    tests: Arc<AtomicU64>,
}

impl Activities {
    pub fn begin(&self, job: &Job, stop: &Stop) -> Arc<RunningJob> {
        let running = Arc::new(RunningJob {
            stop: stop.within(None),
            activity: Mutex::new(Activity::of(job)),
            started: Instant::now(),
            tests: self.tests.clone(),
        });
        self.running.lock().push(Arc::downgrade(&running));
        running
    }

    fn running(&self) -> Vec<Arc<RunningJob>> {
        let mut running = self.running.lock();
        running.retain(|job| job.strong_count() > 0);
        running.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn list(&self) -> Vec<Activity> {
        let activity =
            |job: Arc<RunningJob>| Activity { seconds: job.started.elapsed().as_secs(), ..job.activity.lock().clone() };
        self.running().into_iter().map(activity).collect()
    }

    /// The tests that reductions have made since the last call.
    pub fn take_tests(&self) -> u64 {
        self.tests.swap(0, Ordering::Relaxed)
    }

    pub fn cancel(&self, tickets: &[String]) {
        for job in self.running().iter().filter(|job| tickets.contains(&job.activity.lock().ticket)) {
            job.stop.request();
        }
    }
}

impl Observer for RunningJob {
    fn tested(&self, progress: Progress) {
        self.tests.fetch_add(1, Ordering::Relaxed);
        self.activity.lock().progress = Some(progress);
    }
}
