//! Hands out jobs, and knows where the campaign stands.

mod disk;
mod results;
mod suspects;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::disk::{StateSize, unless_full};
use self::suspects::Suspects;
use super::planner::Planner;
use super::{Job, Priority, RuleRow, Settings, learning};
use crate::generate::{CorpusFile, Grammar};
use crate::minimize::Progress;
use crate::report;
use crate::store::*;
use crate::toolkit::{Toolkit, Version};

const SAVE_INTERVAL: Duration = Duration::from_secs(30);
const SAMPLES_KEPT: usize = 720;
/// A batch whose result takes longer is not counted.
const BATCH_LIFETIME: u64 = 24 * 3600;
/// How long a finished submission can be fetched.
const SUBMISSION_LIFETIME: u64 = 30 * 24 * 3600;
/// A worker that has been silent for this long is not listed.
const WORKER_LIFETIME: Duration = Duration::from_secs(30);

pub struct Coordinator {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub toolkits: Vec<Toolkit>,
    /// Gets each new finding once it is on disk.
    pub announcements: tokio::sync::broadcast::Sender<Finding>,
    grammar: Arc<Grammar>,
    state_size: StateSize,
    live: Mutex<Live>,
}

struct Live {
    planner: Planner,
    rules: RuleStatistics,
    known: FxHashSet<String>,
    /// The tickets of submissions and minimizations that a worker has.
    leased: FxHashSet<String>,
    suspects: Suspects,
    progress: FxHashMap<String, Progress>,
    workers: FxHashMap<String, (WorkerStatus, Instant)>,
    /// Of this run alone.
    totals: Totals,
    new_findings: Vec<String>,
    saved_at: Instant,
    paused: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub name: String,
    pub slots: usize,
    pub toolkits: Vec<Version>,
    pub has_gpu: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Since this process started.
    pub run: Totals,
    pub lifetime: Totals,
    pub seed: u64,
    pub new_findings: Vec<String>,
    pub minimizations_waiting: usize,
    pub submissions_waiting: usize,
    pub workers: Vec<WorkerStatus>,
    /// Why no work is handed out.
    pub paused: Option<String>,
}

impl Coordinator {
    pub fn new(
        store: Arc<Store>,
        settings: Settings,
        toolkits: Vec<Toolkit>,
        grammar: Arc<Grammar>,
        corpus: Vec<CorpusFile>,
    ) -> Result<Self> {
        let planner = Planner::new(&settings, &toolkits, corpus)?;
        let fresh_seed = u64::from(getrandom::u32().map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?);
        store.change(|changes| {
            let stored = changes.get(&COUNTERS, ONLY)?;
            let seed = settings.seed.or(stored.as_ref().map(|counters| counters.seed)).unwrap_or(fresh_seed);
            changes.put(&COUNTERS, ONLY, &Counters { seed, ..stored.unwrap_or_default() })
        })?;
        let known = store.keys(&FINDINGS, "")?.into_iter().chain(store.keys(&ALIASES, "")?).collect();
        let (leased, progress, workers, totals, new_findings, paused) = Default::default();
        let rules = store.get(&RULES, ONLY)?.unwrap_or_default();
        let live = Live {
            planner,
            rules,
            known,
            leased,
            suspects: Suspects::load(&store)?,
            progress,
            workers,
            totals,
            new_findings,
            saved_at: Instant::now(),
            paused,
        };
        let coordinator = Self {
            store,
            settings,
            toolkits,
            grammar,
            announcements: tokio::sync::broadcast::Sender::new(1024),
            state_size: StateSize::default(),
            live: Mutex::new(live),
        };
        // A kill can come between a finding and its folder.
        for finding in coordinator.store.all(&FINDINGS)? {
            if !coordinator.store.reports().join(finding.name()).join("report.json").exists() {
                coordinator.write_report(&finding.id)?;
            }
        }
        coordinator.save()?;
        coordinator.state_size.refresh(&coordinator.store.folder);
        Ok(coordinator)
    }

    /// A job of this priority for a worker with these toolkits, if there is one.
    pub fn next_job(&self, priority: Priority, toolkits: &[Version], has_gpu: bool) -> Result<Option<Job>> {
        self.state_size.refresh(&self.store.folder);
        let mut live = self.live.lock();
        if !self.has_room(&mut live, priority) {
            return Ok(None);
        }
        let mut lease = |id: &String| {
            let ticket = priority.ticket(id);
            !live.suspects.must_wait(&ticket, &live.leased) && live.leased.insert(ticket)
        };
        match priority {
            Priority::Submission => {
                for id in self.store.keys(&UPLOADS, "")? {
                    let toolkit = self.store.get(&SUBMISSIONS, &id)?.map(|submission| submission.toolkit);
                    if let Some(toolkit) = toolkit.filter(|toolkit| toolkits.contains(toolkit) && lease(&id)) {
                        let time = self.settings.submission_time;
                        return Ok(self.store.get(&UPLOADS, &id)?.map(|case| Job::Submission {
                            id,
                            toolkit,
                            case,
                            time,
                        }));
                    }
                }
            }
            Priority::Minimize if self.settings.minimize => {
                for id in self.store.keys(&QUEUE, "")? {
                    if self.store.get(&QUEUE, &id)?.is_some_and(|toolkit| toolkits.contains(&toolkit)) && lease(&id) {
                        let inputs = self.store.get(&INPUTS, &id)?.unwrap_or_default();
                        return Ok(inputs
                            .into_iter()
                            .find(|input| toolkits.contains(&input.toolkit))
                            .map(|input| Job::Minimize { id, input }));
                    }
                }
            }
            Priority::Fuzz if self.settings.fuzz => {
                let planned = self.store.change(|changes| {
                    changes.may_be_lost();
                    let mut counters = changes.get(&COUNTERS, ONLY)?.unwrap_or_default();
                    let damping = learning::damping(&live.rules);
                    let Some(mut batch) = live.planner.plan(
                        &self.settings,
                        [counters.seed, counters.next_batch],
                        toolkits,
                        has_gpu,
                        damping,
                    ) else {
                        return Ok(None);
                    };
                    batch.known = live.known.iter().cloned().collect();
                    let job = Job::Fuzz(Box::new(batch));
                    counters.next_batch += 1;
                    changes.put(&COUNTERS, ONLY, &counters)?;
                    changes.put(&OPEN_BATCHES, &job.ticket(), &now())?;
                    Ok(Some(job))
                });
                return Ok(unless_full(planned)?.flatten());
            }
            Priority::Minimize | Priority::Fuzz => {}
        }
        Ok(None)
    }

    /// For a job that was cut short, so that it is handed out again.
    pub fn release(&self, ticket: &str) {
        let mut live = self.live.lock();
        live.leased.remove(ticket);
        live.progress.remove(ticket);
    }

    pub fn write_report(&self, id: &str) -> Result<()> {
        report::write_in_state(&self.store.entry(id)?, &self.store.folder)
    }

    /// Writes what is only kept in memory, and forgets batches that will never come back.
    pub fn save(&self) -> Result<()> {
        let rules = {
            let mut live = self.live.lock();
            live.saved_at = Instant::now();
            live.rules.clone()
        };
        let (findings, open) = (self.store.findings(&Filter::default())?.len(), self.store.keys(&OPEN_BATCHES, "")?);
        // Their ids sort by age.
        let submissions = self.store.keys(&SUBMISSIONS, "")?.into_iter().map(|id| self.store.get(&SUBMISSIONS, &id));
        let is_expired =
            |submission: &Submission| submission.outcome.is_some() && submission.received + SUBMISSION_LIFETIME < now();
        let expired =
            submissions.map_while(|found| found.ok()?.filter(is_expired)).map(|submission| submission.id).collect_vec();
        let saved = self.store.change(|changes| {
            for ticket in open {
                if changes.get(&OPEN_BATCHES, &ticket)?.is_some_and(|issued| issued + BATCH_LIFETIME < now()) {
                    changes.remove(&OPEN_BATCHES, &ticket);
                }
            }
            for id in expired {
                changes.remove(&SUBMISSIONS, &id);
            }
            let (totals, mut history) = (
                changes.get(&COUNTERS, ONLY)?.unwrap_or_default().totals,
                changes.get(&HISTORY, ONLY)?.unwrap_or_default(),
            );
            if history.len() >= SAMPLES_KEPT {
                history = history.into_iter().step_by(2).collect();
            }
            history.push(Sample { time: now(), compiles: totals.compiles, cpu_seconds: totals.cpu_seconds, findings });
            changes.put(&HISTORY, ONLY, &history)?;
            changes.put(&RULES, ONLY, &rules)
        });
        unless_full(saved).map(drop)
    }

    pub fn note_progress(&self, ticket: &str, progress: Progress) {
        let mut live = self.live.lock();
        if live.leased.contains(ticket) {
            live.progress.insert(ticket.into(), progress);
        }
    }

    pub fn progress(&self, ticket: &str) -> Option<Progress> {
        self.live.lock().progress.get(ticket).cloned()
    }

    pub fn note_worker(&self, worker: WorkerStatus) {
        self.live.lock().workers.insert(worker.name.clone(), (worker, Instant::now()));
    }

    pub fn workers(&self) -> Vec<WorkerStatus> {
        let mut live = self.live.lock();
        live.workers.retain(|_, (_, heard)| heard.elapsed() < WORKER_LIFETIME);
        live.workers.values().map(|(worker, _)| worker.clone()).sorted_by(|a, b| a.name.cmp(&b.name)).collect()
    }

    pub fn rule_rows(&self) -> Vec<RuleRow> {
        let statistics = self.live.lock().rules.clone();
        RuleRow::all(&self.grammar, &statistics)
    }

    pub fn status(&self) -> Result<Status> {
        let (counters, workers) = (self.store.get(&COUNTERS, ONLY)?.unwrap_or_default(), self.workers());
        let (minimizations_waiting, submissions_waiting) =
            (self.store.keys(&QUEUE, "")?.len(), self.store.keys(&UPLOADS, "")?.len());
        let live = self.live.lock();
        let (run, new_findings, paused) = (live.totals, live.new_findings.clone(), live.paused.clone());
        Ok(Status {
            run,
            lifetime: counters.totals,
            seed: counters.seed,
            new_findings,
            minimizations_waiting,
            submissions_waiting,
            workers,
            paused,
        })
    }
}
