//! A remote worker's side: says hello, takes jobs, keeps their leases, and sends results.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use strum::IntoEnumIterator;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::broker::{Assignment, Broker, Completion, HELLO, Hello, PROGRESS, RESULTS, RETRY_PAUSE, SUSPECTS, edition};
use crate::campaign::job::{MOST_STARTS, PROBATION, SUSPICIOUS_STARTS};
use crate::campaign::{Job, JobResult, Priority, Worker, WorkerStatus};
use crate::minimize::{Observer, Progress};
use crate::process::{Stop, Workspace};

const HEARTBEAT: Duration = Duration::from_secs(3);
const IDLE_POLL: Duration = Duration::from_millis(250);

/// Whatever does the jobs: a [`Worker`], or a stand-in that tests the coordinator.
pub trait Executor: Send + Sync + 'static {
    /// With the CPU seconds that it took.
    fn run(&self, job: &Job, stop: &Stop, observer: &dyn Observer) -> Result<(JobResult, f64)>;
}

impl Executor for Worker {
    fn run(&self, job: &Job, stop: &Stop, observer: &dyn Observer) -> Result<(JobResult, f64)> {
        Ok((self.execute(job, stop, observer)?, self.take_cpu_seconds()))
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
    let (stop, hello) = (stop.within(None), Hello { edition: edition(grammar_fingerprint), status });
    while !greet(&broker, &hello).await? {
        tracing::info!("waiting for a coordinator");
        if timeout(HEARTBEAT, stop.requested()).await.is_ok() {
            return Ok(());
        }
    }
    tracing::info!("joined as {} with {} jobs", hello.status.name, hello.status.slots);
    let heartbeats = async {
        while timeout(HEARTBEAT, stop.requested()).await.is_err() {
            greet(&broker, &hello).await.inspect_err(|_| stop.request())?;
        }
        anyhow::Ok(())
    };
    let slot = Slot { broker: &broker, executor, hello: &hello, stop: &stop, joined: Instant::now() };
    let (admitted, worked) = tokio::join!(heartbeats, try_join_all((0..hello.status.slots).map(|_| slot.run())));
    let _ = timeout(RETRY_PAUSE, broker.client.flush()).await;
    admitted.and(worked.map(drop))
}

/// Whether a coordinator answered.
async fn greet(broker: &Broker, hello: &Hello) -> Result<bool> {
    let Ok(Ok(reply)) = timeout(HEARTBEAT, broker.client.request(HELLO, serde_json::to_vec(hello)?.into())).await
    else {
        return Ok(false);
    };
    match serde_json::from_slice::<Option<String>>(&reply.payload)? {
        Some(refusal) => bail!("refused: {refusal}"),
        None => Ok(true),
    }
}

async fn keep_lease(message: &Message) -> Result<()> {
    loop {
        sleep(HEARTBEAT).await;
        let _ = message.ack_with(AckKind::Progress).await;
    }
}

struct Slot<'a> {
    broker: &'a Broker,
    executor: Arc<dyn Executor>,
    hello: &'a Hello,
    stop: &'a Stop,
    joined: Instant,
}

#[derive(Default)]
struct Latest(Mutex<Option<Progress>>);

impl Observer for Latest {
    fn tested(&self, progress: Progress) {
        *self.0.lock() = Some(progress);
    }
}

impl Slot<'_> {
    async fn run(&self) -> Result<()> {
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
            for (priority, toolkit) in itertools::iproduct!(Priority::iter(), &self.hello.status.toolkits) {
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
        let Some(Assignment { job, .. }) = assignment.filter(|assignment| assignment.edition == self.hello.edition)
        else {
            return self.broker.finish(message).await;
        };
        let (ticket, deliveries) = (job.ticket(), message.info().map_or(1, |info| info.delivered));
        let done = async {
            match deliveries > SUSPICIOUS_STARTS.into() && self.is_deadly(&ticket).await? {
                true => Ok((JobResult::SetAside, 0.0)),
                false => self.execute(job).await,
            }
        };
        let (result, cpu_seconds) = match done.await {
            Ok(done) => done,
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

    async fn execute(&self, job: Job) -> Result<(JobResult, f64)> {
        let (ticket, latest) = (job.ticket(), Arc::new(Latest::default()));
        let (executor, stop, observer) = (self.executor.clone(), self.stop.clone(), latest.clone());
        let mut running = spawn_blocking(move || executor.run(&job, &stop, &*observer));
        loop {
            if let Ok(ended) = timeout(HEARTBEAT, &mut running).await {
                return ended?;
            }
            let progress = latest.0.lock().take();
            if let Some(progress) = progress {
                let _ = self.broker.client.publish(PROGRESS, serde_json::to_vec(&(&ticket, progress))?.into()).await;
            }
        }
    }
}
