//! The coordinator's side: admits workers, keeps their queues filled, and collects results.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_nats::jetstream::consumer::PullConsumer;
use futures_util::StreamExt;
use itertools::Itertools;
use strum::IntoEnumIterator;
use tokio::task::spawn_blocking;

use super::broker::{Admission, Assignment, Broker, Completion, HELLO, Hello, LEASE, RETRY_PAUSE, SUSPECTS, edition};
use crate::campaign::{Coordinator, LOCAL, Priority};
use crate::toolkit::BuildId;

const TICK: Duration = Duration::from_millis(200);

/// Runs for as long as the service does. It fails only if the store does.
pub async fn dispatch(broker: Broker, coordinator: Arc<Coordinator>, grammar_fingerprint: u64) -> Result<()> {
    let edition = edition(grammar_fingerprint);
    tokio::try_join!(
        admit(&broker, &coordinator, &edition),
        count_starts(&broker, &coordinator),
        feed(&broker, &coordinator, &edition),
        collect(&broker, &coordinator)
    )?;
    Ok(())
}

async fn admit(broker: &Broker, coordinator: &Coordinator, edition: &str) -> Result<()> {
    let wanted = coordinator.toolkits.iter().map(|toolkit| toolkit.build).collect_vec();
    let mut hellos = broker.client.subscribe(HELLO).await?;
    while let Some(message) = hellos.next().await {
        let admission = match serde_json::from_slice::<Hello>(&message.payload) {
            Ok(hello) if hello.edition != edition => {
                Admission::Refused(format!("the coordinator is {edition}, and this worker {}", hello.edition))
            }
            Ok(hello) if !hello.heartbeat.status.toolkits.iter().any(|toolkit| wanted.contains(toolkit)) => {
                Admission::Refused(format!(
                    "this worker has CUDA {}, and none of the coordinator's toolkits: {}",
                    hello.heartbeat.status.toolkits.iter().join(", "),
                    wanted.iter().join(", ")
                ))
            }
            Ok(hello) => Admission::Admitted { cancelled: coordinator.note_worker(hello.heartbeat, hello.tests) },
            Err(_) => Admission::Refused(format!("the coordinator is {edition}, and this worker of another version")),
        };
        if let Some(reply) = message.reply {
            let _ = broker.client.publish(reply, serde_json::to_vec(&admission)?.into()).await;
        }
    }
    Ok(())
}

/// JetStream's own count has the deliveries to workers that died before they began the job.
async fn count_starts(broker: &Broker, coordinator: &Arc<Coordinator>) -> Result<()> {
    let mut notes = broker.client.subscribe(SUSPECTS).await?;
    while let Some(message) = notes.next().await {
        let (coordinator, ticket) = (coordinator.clone(), String::from_utf8_lossy(&message.payload).into_owned());
        let earlier = spawn_blocking(move || coordinator.note_start(&ticket)).await??;
        if let Some(reply) = message.reply {
            let _ = broker.client.publish(reply, serde_json::to_vec(&earlier)?.into()).await;
        }
    }
    Ok(())
}

/// One toolkit's jobs of one priority.
struct Lane {
    toolkit: BuildId,
    priority: Priority,
    consumer: Option<PullConsumer>,
    /// Tickets that the coordinator believes to be with a remote worker.
    leased: Vec<String>,
    busy_at: Instant,
}

async fn feed(broker: &Broker, coordinator: &Arc<Coordinator>, edition: &str) -> Result<()> {
    let pairs =
        coordinator.toolkits.iter().flat_map(|toolkit| Priority::iter().map(|priority| (toolkit.build, priority)));
    let mut lanes = pairs
        .map(|(toolkit, priority)| Lane {
            toolkit,
            priority,
            consumer: None,
            leased: Vec::new(),
            busy_at: Instant::now(),
        })
        .collect_vec();
    loop {
        for lane in &mut lanes {
            if let Err(error) = lane.fill(broker, coordinator, edition).await? {
                tracing::warn!("NATS: {error:#}; trying again");
                lane.consumer = None;
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
        tokio::time::sleep(TICK).await;
    }
}

impl Lane {
    /// The inner error is NATS's, and passes.
    async fn fill(&mut self, broker: &Broker, coordinator: &Arc<Coordinator>, edition: &str) -> Result<Result<()>> {
        let workers = coordinator
            .workers()
            .into_iter()
            .filter(|worker| self.priority != Priority::Submission || worker.unconfined.is_none())
            .map(|worker| worker.status)
            .filter(|worker| worker.name != LOCAL && worker.toolkits.contains(&self.toolkit))
            .collect_vec();
        let (slots, has_gpu) =
            (workers.iter().map(|worker| worker.slots).sum::<usize>(), workers.iter().any(|worker| worker.has_gpu));
        // A queue that has stood empty, or has no workers left, will not bring its jobs back.
        if slots == 0 || self.busy_at.elapsed() > LEASE {
            self.leased.drain(..).for_each(|ticket| coordinator.release(&ticket));
        }
        if slots == 0 {
            return Ok(Ok(()));
        }
        let (waiting, under_way) = match self.depth(broker).await {
            Ok(depth) => depth,
            Err(error) => return Ok(Err(error)),
        };
        if waiting + under_way > 0 {
            self.busy_at = Instant::now();
        }
        // Batches are planned from what is known now, so only enough are queued that no worker waits.
        for _ in waiting..slots.div_ceil(2).max(2) {
            let (owner, toolkit, priority) = (coordinator.clone(), self.toolkit, self.priority);
            let Some(job) = spawn_blocking(move || owner.next_job(priority, &[toolkit], has_gpu)).await?? else {
                break;
            };
            self.leased.extend((priority != Priority::Fuzz).then(|| job.ticket()));
            self.busy_at = Instant::now();
            if let Err(error) =
                broker.publish(Broker::subject(toolkit, priority), &Assignment { edition: edition.into(), job }).await
            {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    async fn depth(&mut self, broker: &Broker) -> Result<(usize, usize)> {
        let consumer = match &mut self.consumer {
            Some(consumer) => consumer,
            empty => empty.insert(broker.lane(self.toolkit, self.priority).await?),
        };
        let info = consumer.info().await?;
        Ok((info.num_pending as usize, info.num_ack_pending))
    }
}

async fn collect(broker: &Broker, coordinator: &Arc<Coordinator>) -> Result<()> {
    loop {
        // Each pull is bounded, so one that a restarted server has forgotten is soon replaced.
        let pull = async {
            anyhow::Ok(broker.results().await?.batch().max_messages(64).expires(RETRY_PAUSE).messages().await?)
        };
        let Ok(mut messages) = pull.await else {
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        while let Ok(Some(Ok(message))) = tokio::time::timeout(2 * RETRY_PAUSE, messages.next()).await {
            let Ok(completion) = broker.unpack::<Completion>(&message.payload).await else { continue };
            if let Some(Completion { ticket, result, cpu_seconds }) = completion {
                let coordinator = coordinator.clone();
                // Left unacknowledged, a result for which there is no room comes again.
                if !spawn_blocking(move || coordinator.complete(&ticket, &result, cpu_seconds)).await?? {
                    continue;
                }
            }
            // If this is lost the result comes again, and finds its ticket closed.
            let _ = broker.finish(&message).await;
        }
    }
}
