//! A remote worker's side: says hello, takes jobs, keeps their leases, and sends results.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use strum::IntoEnumIterator;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::broker::{Admission, Assignment, Broker, Completion, HELLO, Hello, RESULTS, RETRY_PAUSE, SUSPECTS, edition};
use crate::campaign::activity::Activities;
use crate::campaign::job::{MOST_STARTS, PROBATION, SUSPICIOUS_STARTS};
use crate::campaign::{Heartbeat, Job, JobResult, Priority, Worker, WorkerStatus};
use crate::minimize::Observer;
use crate::process::{Stop, Workspace};

const HEARTBEAT: Duration = Duration::from_secs(3);
const IDLE_POLL: Duration = Duration::from_millis(250);

/// Whatever does the jobs: a [`Worker`], or a stand-in that tests the coordinator.
pub trait Executor: Send + Sync + 'static {
    /// With the CPU seconds that it took.
    fn run(&self, job: &Job, stop: &Stop, observer: &dyn Observer) -> Result<(JobResult, f64)>;

    /// Why it takes no submissions.
    fn unconfined(&self) -> Option<String> {
        None
    }
}

impl Executor for Worker {
    fn run(&self, job: &Job, stop: &Stop, observer: &dyn Observer) -> Result<(JobResult, f64)> {
        Ok((self.execute(job, stop, observer)?, self.take_cpu_seconds()))
    }

    fn unconfined(&self) -> Option<String> {
        Worker::unconfined(self)
    }
}

/// Works until stopped, or until the coordinator refuses this worker.
pub async fn work(
    broker: Broker,
    executor: Arc<dyn Executor>,
    status: WorkerStatus,
    grammar_fingerprint: u64,
    stop: Stop,
) -> Result<()> {
    let (edition, stop) = (edition(grammar_fingerprint), stop.within(None));
    let mut remote =
        Remote { broker, executor, status, edition, activities: Activities::default(), stop, joined: Instant::now() };
    while !remote.greet().await? {
        tracing::info!("waiting for a coordinator");
        if timeout(HEARTBEAT, remote.stop.requested()).await.is_ok() {
            return Ok(());
        }
    }
    remote.joined = Instant::now();
    tracing::info!("joined as {} with {} jobs", remote.status.name, remote.status.slots);
    let heartbeats = async {
        while timeout(HEARTBEAT, remote.stop.requested()).await.is_err() {
            remote.greet().await.inspect_err(|_| remote.stop.request())?;
        }
        anyhow::Ok(())
    };
    let (admitted, worked) =
        tokio::join!(heartbeats, try_join_all((0..remote.status.slots).map(|_| remote.run_slot())));
    let _ = timeout(RETRY_PAUSE, remote.broker.client.flush()).await;
    admitted.and(worked.map(drop))
}

async fn keep_lease(message: &Message) -> Result<()> {
    loop {
        sleep(HEARTBEAT).await;
        let _ = message.ack_with(AckKind::Progress).await;
    }
}

struct Remote {
    broker: Broker,
    executor: Arc<dyn Executor>,
    status: WorkerStatus,
    edition: String,
    activities: Activities,
    stop: Stop,
    joined: Instant,
}

impl Remote {
    /// Whether a coordinator answered. Stops the jobs that it says were cancelled.
    async fn greet(&self) -> Result<bool> {
        let heartbeat = Heartbeat {
            status: self.status.clone(),
            jobs: self.activities.list(),
            unconfined: self.executor.unconfined(),
        };
        let hello = Hello { edition: self.edition.clone(), heartbeat, tests: self.activities.take_tests() };
        let request = self.broker.client.request(HELLO, serde_json::to_vec(&hello)?.into());
        let Ok(Ok(reply)) = timeout(HEARTBEAT, request).await else { return Ok(false) };
        match serde_json::from_slice(&reply.payload)? {
            Admission::Refused(reason) => bail!("refused: {reason}"),
            Admission::Admitted { cancelled } => self.activities.cancel(&cancelled),
        }
        Ok(true)
    }

    async fn run_slot(&self) -> Result<()> {
        let mut lanes = Vec::new();
        while !self.stop.is_requested() {
            if let Err(error) = self.take_turn(&mut lanes).await {
                tracing::warn!("{error:#}; trying again");
                lanes.clear();
                sleep(RETRY_PAUSE).await;
            }
        }
        Ok(())
    }

    async fn take_turn(&self, lanes: &mut Vec<(Priority, PullConsumer)>) -> Result<()> {
        // Each job that it took and gave back would come nearer to being set aside.
        Workspace::check_room()?;
        if lanes.is_empty() {
            let is_taken =
                |priority: &Priority| *priority != Priority::Submission || self.executor.unconfined().is_none();
            let priorities: Vec<Priority> = Priority::iter().filter(is_taken).collect();
            for (priority, toolkit) in itertools::iproduct!(priorities, &self.status.toolkits) {
                lanes.push((priority, self.broker.lane(*toolkit, priority).await?));
            }
        }
        for index in 0..lanes.len() {
            let fetched = async { anyhow::Ok(lanes[index].1.fetch().max_messages(1).messages().await?.next().await) };
            let Ok(fetched) = timeout(HEARTBEAT, fetched).await else {
                // NATS leaves a pull unanswered that lost the last job to another. If it is down, the next turn says so.
                lanes.clear();
                return Ok(());
            };
            if let Some(message) = fetched? {
                // The other toolkits of this priority go first next time.
                let last = lanes.iter().rposition(|lane| lane.0 == lanes[index].0).unwrap_or(index);
                lanes[index..=last].rotate_left(1);
                let message = message.map_err(|error| anyhow!(error))?;
                return tokio::select! { handled = self.handle(&message) => handled, never = keep_lease(&message) => never };
            }
        }
        sleep(IDLE_POLL).await;
        Ok(())
    }

    async fn handle(&self, message: &Message) -> Result<()> {
        let assignment = self.broker.unpack::<Assignment>(&message.payload).await?;
        // One of another edition was queued before an upgrade, and the coordinator will hand it out again.
        let Some(Assignment { job, .. }) = assignment.filter(|assignment| assignment.edition == self.edition) else {
            return self.broker.finish(message).await;
        };
        let (ticket, deliveries) = (job.ticket(), message.info().map_or(1, |info| info.delivered));
        let done = async {
            match deliveries > SUSPICIOUS_STARTS.into() && self.is_deadly(&ticket).await? {
                true => Ok(Some((JobResult::SetAside, 0.0))),
                false => self.execute(job).await,
            }
        };
        let (result, cpu_seconds) = match done.await {
            Ok(Some(done)) => done,
            Ok(None) => return self.broker.finish(message).await,
            Err(error) => {
                let _ = message.ack_with(AckKind::Nak(Some(HEARTBEAT))).await;
                return if self.stop.is_requested() { Ok(()) } else { Err(error) };
            }
        };
        self.broker.publish(RESULTS.into(), &Completion { ticket, result, cpu_seconds }).await?;
        self.broker.finish(message).await
    }

    /// Waits until this worker may begin a suspect, and has the coordinator count that.
    async fn is_deadly(&self, ticket: &str) -> Result<bool> {
        let _ = timeout(PROBATION.saturating_sub(self.joined.elapsed()), self.stop.requested()).await;
        self.stop.check()?;
        let reply = self.broker.client.request(SUSPECTS, ticket.to_owned().into()).await?;
        Ok(SUSPICIOUS_STARTS + serde_json::from_slice::<u32>(&reply.payload)? >= MOST_STARTS)
    }

    /// `None` for a job that was cancelled.
    async fn execute(&self, job: Job) -> Result<Option<(JobResult, f64)>> {
        let (executor, running) = (self.executor.clone(), self.activities.begin(&job, &self.stop));
        if job.priority() == Priority::Submission {
            // Its sender sees at once that it runs, and one that was cancelled in the queue is not begun.
            self.greet().await?;
        }
        let stop = running.stop.clone();
        let ended =
            spawn_blocking(move || running.stop.check().and_then(|()| executor.run(&job, &running.stop, &*running)))
                .await?;
        if stop.is_requested() && !self.stop.is_requested() { Ok(None) } else { ended.map(Some) }
    }
}
