//! Keeps the state folder within its budget, and off a full disk.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::{Coordinator, Live};
use crate::campaign::Priority;
use crate::process::{DiskFull, free_bytes};
use crate::store::{Summary, Upload};

/// Work pauses well before the disk is full, which leaves room for the results of the jobs under way.
const DISK_RESERVE: u64 = 32 << 20;
const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// A folder of thousands of reports is measured more rarely, so that this takes no more than a hundredth of a core.
const PAUSE_PER_MEASURING: u32 = 100;

/// The size of the state folder, as last measured.
#[derive(Default)]
pub(super) struct StateSize {
    bytes: AtomicU64,
    due: Mutex<Option<Instant>>,
}

impl StateSize {
    /// Measures it if that is due, unless another thread is doing so.
    pub fn refresh(&self, folder: &Path) {
        let started = Instant::now();
        if let Some(mut due) = self.due.try_lock().filter(|due| due.is_none_or(|due| due <= started)) {
            let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
            self.bytes.store(files.map(|file| file.len()).sum(), Ordering::Relaxed);
            *due = Some(started + DISK_CHECK_INTERVAL.max(started.elapsed() * PAUSE_PER_MEASURING));
        }
    }

    fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

/// `None` for a change that has to wait for room.
pub(super) fn unless_full<T>(changed: Result<T>) -> Result<Option<T>> {
    match changed {
        Err(error) if error.is::<DiskFull>() => Ok(None),
        changed => changed.map(Some),
    }
}

impl Coordinator {
    /// Returns once the submission is on disk. False if `most_waiting` others wait already.
    pub fn accept(&self, id: &str, upload: &Upload, summary: &Summary, most_waiting: usize) -> Result<bool> {
        let room = self.settings.disk_budget.as_u64().saturating_sub(self.state_size.bytes());
        let free = free_bytes(&self.store.folder).saturating_sub(DISK_RESERVE);
        anyhow::ensure!(2 * upload.case.bytes() as u64 <= room.min(free), "the service has no room for it on its disk");
        self.store.add_submission(id, upload, summary, most_waiting)
    }

    pub(super) fn has_room(&self, live: &mut Live, priority: Priority) -> bool {
        let folder = &self.store.folder;
        let is_full = free_bytes(folder) < DISK_RESERVE;
        // A tenth of the budget is left for the jobs under way, and for submissions.
        let is_over_budget = self.state_size.bytes() > self.settings.disk_budget.as_u64() / 10 * 9;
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
