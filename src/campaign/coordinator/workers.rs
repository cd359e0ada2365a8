//! Which workers there are, and what they are doing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Coordinator;
use crate::campaign::{Activity, Heartbeat, Priority};
use crate::store::WAITING;
use crate::toolkit::BuildId;

/// A worker that has been silent for this long is not listed.
const WORKER_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub name: String,
    pub slots: usize,
    pub toolkits: Vec<BuildId>,
    pub has_gpu: bool,
}

#[derive(Default)]
pub(super) struct Workers {
    by_name: BTreeMap<String, (Heartbeat, Instant)>,
    /// The tests of reductions since the history's last sample.
    pub unsampled_tests: u64,
}

impl Coordinator {
    /// Takes the number of tests since its last heartbeat, and gives the tickets of its jobs that were cancelled.
    pub fn note_worker(&self, heartbeat: Heartbeat, tests: u64) -> Vec<String> {
        let mut cancelled = Vec::new();
        for Activity { ticket, .. } in &heartbeat.jobs {
            if let Some((Priority::Submission, id)) = Priority::split(ticket)
                && self.store.get(&WAITING, id).is_ok_and(|waiting| waiting.is_none())
            {
                cancelled.push(ticket.clone());
            }
        }
        let mut workers = self.workers.lock();
        workers.unsampled_tests += tests;
        workers.by_name.insert(heartbeat.status.name.clone(), (heartbeat, Instant::now()));
        cancelled
    }

    /// In the order of their names.
    pub fn workers(&self) -> Vec<Heartbeat> {
        let mut workers = self.workers.lock();
        workers.by_name.retain(|_, (_, heard)| heard.elapsed() < WORKER_LIFETIME);
        workers.by_name.values().map(|(heartbeat, _)| heartbeat.clone()).collect()
    }

    /// By id.
    pub fn running_submissions(&self) -> BTreeMap<String, Activity> {
        let jobs = self.workers().into_iter().flat_map(|worker| worker.jobs);
        let submissions = jobs.filter(|activity| activity.job == Priority::Submission);
        submissions.filter_map(|activity| Some((Priority::split(&activity.ticket)?.1.to_owned(), activity))).collect()
    }

    /// Why, if there are workers and none of them can confine a compiler.
    pub fn submissions_refused(&self) -> Option<String> {
        let reasons: Option<Vec<String>> = self.workers().into_iter().map(|worker| worker.unconfined).collect();
        reasons?.first().map(|reason| format!("submissions cannot be confined, so they are refused: {reason}"))
    }
}
