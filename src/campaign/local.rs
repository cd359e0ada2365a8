//! Workers in the coordinator's own process.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use strum::IntoEnumIterator;
use tokio::task::{JoinSet, spawn_blocking};

use super::activity::Activities;
use super::job::MOST_STARTS;
use super::share::TimeShare;
use super::{Coordinator, Heartbeat, Job, JobResult, Priority, Worker};
use crate::process::{DiskFull, Stop};

/// The name under which they are listed.
pub const LOCAL: &str = "local";
const IDLE_POLL: Duration = Duration::from_millis(200);
const DISK_FULL_PAUSE: Duration = Duration::from_secs(5);
/// So many batches failing in a row means that the machine or the toolkit is broken.
const MOST_FAILED_BATCHES: u32 = 10;

/// Fuzzes until `fuzzing` stops, finishes the jobs that wait and that the campaign has time for, and returns.
/// `stop` ends everything at once.
pub async fn run_workers(coordinator: Arc<Coordinator>, worker: Arc<Worker>, fuzzing: Stop, stop: Stop) -> Result<()> {
    let share = Arc::new(TimeShare::new(worker.slots, coordinator.settings.length));
    let stop = stop.within(share.limit());
    let (mut slots, activities) = (JoinSet::new(), Arc::new(Activities::default()));
    for _ in 0..worker.slots {
        slots.spawn(run_slot(Arc::new(Slot {
            coordinator: coordinator.clone(),
            worker: worker.clone(),
            share: share.clone(),
            activities: activities.clone(),
            fuzzing: fuzzing.or(&stop),
            stop: stop.clone(),
        })));
    }
    let mut outcome = Ok(());
    while !slots.is_empty() {
        let heartbeat =
            Heartbeat { status: worker.status(LOCAL.into()), jobs: activities.list(), unconfined: worker.unconfined() };
        activities.cancel(&coordinator.note_worker(heartbeat, activities.take_tests()));
        if let Ok(Some(ended)) = tokio::time::timeout(IDLE_POLL, slots.join_next()).await
            && let Err(error) = ended?
        {
            stop.request();
            outcome = outcome.and(Err(error));
        }
    }
    outcome.and(coordinator.save())
}

struct Slot {
    coordinator: Arc<Coordinator>,
    worker: Arc<Worker>,
    share: Arc<TimeShare>,
    activities: Arc<Activities>,
    fuzzing: Stop,
    stop: Stop,
}

enum Turn {
    Worked,
    BatchFailed(String),
    Wait(Duration),
}

async fn run_slot(slot: Arc<Slot>) -> Result<()> {
    let mut failed_batches = 0;
    while !slot.stop.is_requested() {
        let turn = slot.clone();
        match spawn_blocking(move || turn.take_turn()).await?? {
            Turn::Worked => failed_batches = 0,
            Turn::BatchFailed(reason) if failed_batches == MOST_FAILED_BATCHES => bail!("every batch fails: {reason}"),
            Turn::BatchFailed(_) => failed_batches += 1,
            Turn::Wait(_) if slot.fuzzing.is_requested() => break,
            Turn::Wait(time) => drop(tokio::time::timeout(time, slot.stop.requested()).await),
        }
    }
    Ok(())
}

impl Slot {
    fn take_turn(&self) -> Result<Turn> {
        let status = self.worker.status(LOCAL.into());
        let priorities = Priority::iter().filter(|priority| match priority {
            Priority::Submission => self.worker.unconfined().is_none(),
            // Replays only serve the fuzzing that follows them.
            Priority::Replay | Priority::Fuzz => !self.fuzzing.is_requested(),
            Priority::Minimize => true,
        });
        let mut booking = self.share.book();
        let overdraft = (booking.is_none() && self.share.may_overdraw()).then_some(Priority::Minimize);
        let job = priorities
            .filter(|priority| *priority != Priority::Minimize || booking.is_some())
            .chain(overdraft)
            .map(|priority| self.coordinator.next_job(priority, &status.toolkits, status.has_gpu))
            .find_map(Result::transpose);
        let Some(mut job) = job.transpose()? else { return Ok(Turn::Wait(IDLE_POLL)) };
        match (&mut job, &booking) {
            (Job::Minimize(reduction), Some(booking)) => reduction.time = booking.time,
            _ => drop(booking.take()),
        }
        let (ticket, is_batch) = (job.ticket(), job.priority() == Priority::Fuzz);
        // A batch is not begun again after a restart, so its starts need no counting.
        let is_deadly = !is_batch && self.coordinator.note_start(&ticket)? >= MOST_STARTS;
        let running = self.activities.begin(&job, if is_batch { &self.fuzzing } else { &self.stop });
        match if is_deadly { Ok(JobResult::SetAside) } else { self.worker.execute(&job, &running.stop, &*running) } {
            Ok(result) => {
                let turn = if let (JobResult::Failed(reason), true) = (&result, is_batch) {
                    Turn::BatchFailed(reason.clone())
                } else {
                    Turn::Worked
                };
                let cpu_seconds = self.worker.take_cpu_seconds();
                while !self.coordinator.complete(&ticket, &result, cpu_seconds)? && !self.stop.is_requested() {
                    std::thread::sleep(IDLE_POLL);
                }
                Ok(turn)
            }
            Err(error) => {
                self.coordinator.forget_starts(&ticket)?;
                self.coordinator.release(&ticket);
                if !error.is::<DiskFull>() {
                    return Ok(Turn::Worked);
                }
                tracing::warn!("paused: {error}");
                Ok(Turn::Wait(DISK_FULL_PAUSE))
            }
        }
    }
}
