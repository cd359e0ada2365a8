//! Hands out jobs, counts their results, and knows where the campaign stands.

mod disk;
mod jobs;
mod news;
mod results;
mod suspects;
mod workers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use serde::Serialize;

use self::disk::{StateSize, unless_full};
pub use self::news::Announcement;
use self::suspects::Suspects;
pub use self::workers::WorkerStatus;
use self::workers::Workers;
use super::planner::Planner;
use super::{Activity, Heartbeat, Priority, RuleRow, Settings};
use crate::generate::{CorpusFile, Grammar};
use crate::report;
use crate::store::*;
use crate::toolkit::{BuildId, Toolkit};

const SAVE_INTERVAL: Duration = Duration::from_secs(30);
const IDLE_SAVE_INTERVAL: Duration = Duration::from_secs(3600);
const SAMPLES_KEPT: usize = 720;
/// A batch whose result takes longer is not counted.
const BATCH_LIFETIME: u64 = 24 * 3600;
/// How long a finished submission can be fetched.
const SUBMISSION_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Coordinator {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub toolkits: Vec<Toolkit>,
    /// Gets each new bug once it is reduced, grouped and on disk.
    pub announcements: tokio::sync::broadcast::Sender<Announcement>,
    grammar: Arc<Grammar>,
    state_size: StateSize,
    live: Mutex<Live>,
    workers: Mutex<Workers>,
}

struct Live {
    planner: Planner,
    rules: RuleStatistics,
    /// With the revision of the store that it was read at.
    known: (u64, Arc<Known>),
    /// By ticket, the findings that have not been tried on a build of the campaign, each with that build.
    replays: BTreeMap<String, (String, BuildId)>,
    /// The tickets of the jobs, other than batches, that a worker has.
    leased: FxHashSet<String>,
    suspects: Suspects,
    /// Of this run alone.
    totals: Totals,
    new_findings: Vec<String>,
    saved_at: Instant,
    paused: Option<String>,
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
    pub submissions_running: usize,
    /// Why, if they are.
    pub submissions_refused: Option<String>,
    pub workers: Vec<Heartbeat>,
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
        let known = (store.revision(), Arc::new(store.known(settings.catalogue)?));
        let (leased, totals, new_findings, paused) = Default::default();
        let rules = store.get(&RULES, ONLY)?.unwrap_or_default();
        let live = Live {
            planner,
            rules,
            known,
            replays: if settings.fuzz { jobs::replays(&store, &toolkits)? } else { BTreeMap::new() },
            leased,
            suspects: Suspects::load(&store)?,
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
            workers: Mutex::default(),
        };
        coordinator.store.check_reports()?;
        coordinator.store.recover_submissions()?;
        coordinator.save()?;
        coordinator.state_size.refresh(&coordinator.store.folder);
        Ok(coordinator)
    }

    /// For a job that was cut short, so that it is handed out again.
    pub fn release(&self, ticket: &str) {
        self.live.lock().leased.remove(ticket);
    }

    /// Its worker stops at its next heartbeat. False if there is no such submission.
    pub fn delete_submission(&self, id: &str) -> Result<bool> {
        // With this lock held, no result can be stored for it meanwhile.
        let (mut live, ticket) = (self.live.lock(), Priority::Submission.ticket(id));
        live.leased.remove(&ticket);
        self.store.delete_submission(id, &ticket)
    }

    /// Writes the reports that are behind by at least this much.
    pub fn update_reports(&self, least: Urgency) {
        self.store.update_reports(least, report::write_in_state);
    }

    /// Writes what is only kept in memory, and forgets batches that will never come back.
    pub fn save(&self) -> Result<()> {
        let rules = {
            let mut live = self.live.lock();
            live.saved_at = Instant::now();
            live.rules.clone()
        };
        let (findings, open) = (self.store.findings(&Filter::default())?.len(), self.store.keys(&OPEN_BATCHES, "")?);
        self.update_reports(Urgency::Counts);
        self.store.remove_outcomes_older_than(SUBMISSION_LIFETIME);
        let new_tests = std::mem::take(&mut self.workers.lock().unsampled_tests);
        let saved = self.store.change(|changes| {
            for ticket in open {
                if changes.get(&OPEN_BATCHES, &ticket)?.is_some_and(|issued| issued + BATCH_LIFETIME < now()) {
                    changes.remove(&OPEN_BATCHES, &ticket);
                }
            }
            let (totals, mut history) = (
                changes.get(&COUNTERS, ONLY)?.unwrap_or_default().totals,
                changes.get(&HISTORY, ONLY)?.unwrap_or_default(),
            );
            let tests = history.last().map_or(0, |sample| sample.tests) + new_tests;
            if history.len() >= SAMPLES_KEPT {
                history = history.into_iter().step_by(2).collect();
            }
            history.push(Sample {
                time: now(),
                compiles: totals.compiles,
                tests,
                cpu_seconds: totals.cpu_seconds,
                findings,
            });
            changes.put(&HISTORY, ONLY, &history)?;
            changes.put(&RULES, ONLY, &rules)
        });
        unless_full(saved).map(drop)
    }

    /// For a service, which may go a long time without a result: during a reduction, or with nothing to do.
    pub fn save_if_due(&self) -> Result<()> {
        let interval = if self.workers.lock().unsampled_tests > 0 { SAVE_INTERVAL } else { IDLE_SAVE_INTERVAL };
        let is_due = self.live.lock().saved_at.elapsed() > interval;
        if is_due { self.save() } else { Ok(()) }
    }

    pub fn rule_rows(&self) -> Vec<RuleRow> {
        let statistics = self.live.lock().rules.clone();
        RuleRow::all(&self.grammar, &statistics)
    }

    pub fn status(&self) -> Result<Status> {
        let (counters, mut workers) = (self.store.get(&COUNTERS, ONLY)?.unwrap_or_default(), self.workers());
        for worker in &mut workers {
            worker.jobs = worker.jobs.drain(..).map(Activity::public).collect();
        }
        let (unfinished, running) = (self.store.keys(&WAITING, "")?, self.running_submissions());
        let submissions_running = unfinished.iter().filter(|id| running.contains_key(*id)).count();
        let (minimizations_waiting, submissions_refused) =
            (self.store.keys(&QUEUE, "")?.len(), self.submissions_refused());
        let live = self.live.lock();
        Ok(Status {
            run: live.totals,
            lifetime: counters.totals,
            seed: counters.seed,
            new_findings: live.new_findings.clone(),
            minimizations_waiting,
            submissions_waiting: unfinished.len() - submissions_running,
            submissions_running,
            submissions_refused,
            workers,
            paused: live.paused.clone(),
        })
    }
}
