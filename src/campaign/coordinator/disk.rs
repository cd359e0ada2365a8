//! Keeps the state folder within its budget, and off a full disk.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Coordinator, Live};
use crate::campaign::Priority;
use crate::compile::{Case, DiskFull, free_bytes};
use crate::store::{SUBMISSIONS, Submission, UPLOADS, now};
use crate::toolkit::Version;

/// Work pauses well before the disk is full, which leaves room for the results of the jobs under way.
const DISK_RESERVE: u64 = 32 << 20;
const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// `None` for a change that has to wait for room.
pub(super) fn unless_full<T>(changed: Result<T>) -> Result<Option<T>> {
    match changed {
        Err(error) if error.is::<DiskFull>() => Ok(None),
        changed => changed.map(Some),
    }
}

impl Coordinator {
    /// Returns once the submission is on disk.
    pub fn accept(&self, id: &str, toolkit: Version, case: &Case) -> Result<()> {
        let room =
            self.settings.disk_budget.as_u64().saturating_sub(self.live.lock().state_bytes.map_or(0, |(used, _)| used));
        let free = free_bytes(&self.store.folder).saturating_sub(DISK_RESERVE);
        anyhow::ensure!(2 * case.bytes() as u64 <= room.min(free), "the service has no room for it on its disk");
        self.store.change(|changes| {
            changes.put(&SUBMISSIONS, id, &Submission { id: id.into(), toolkit, received: now(), outcome: None })?;
            changes.put(&UPLOADS, id, case)
        })
    }

    pub(super) fn has_room(&self, live: &mut Live, priority: Priority) -> bool {
        let folder = &self.store.folder;
        let measure = || {
            walkdir::WalkDir::new(folder)
                .into_iter()
                .flatten()
                .filter_map(|entry| entry.metadata().ok())
                .map(|found| found.len())
                .sum()
        };
        let (used, _) = *live.state_bytes.insert(
            live.state_bytes
                .filter(|(_, at)| at.elapsed() < DISK_CHECK_INTERVAL)
                .unwrap_or_else(|| (measure(), Instant::now())),
        );
        let is_full = free_bytes(folder) < DISK_RESERVE;
        // A tenth of the budget is left for the jobs under way, and for submissions.
        let is_over_budget = used > self.settings.disk_budget.as_u64() / 10 * 9;
        let reason = match (is_full, is_over_budget) {
            (true, _) => Some(format!("the disk that holds {} is full", folder.display())),
            (_, true) => {
                Some(format!("{} has reached its disk budget of {}", folder.display(), self.settings.disk_budget))
            }
            _ => None,
        };
        if reason != live.paused {
            match &reason {
                Some(reason) => tracing::warn!("paused: {reason}; work goes on once there is room"),
                None => tracing::info!("there is room on the disk again; resuming"),
            }
            live.paused = reason;
        }
        !is_full && (!is_over_budget || priority != Priority::Fuzz)
    }
}
