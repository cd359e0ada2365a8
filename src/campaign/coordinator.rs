//! Hands out jobs, and counts each result once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::planner::{Planner, SEEDS_KEPT};
use super::{BatchResult, Job, JobResult, Priority, RuleRow, Settings, learning};
use crate::compile::{Case, free_bytes};
use crate::generate::{CorpusFile, Grammar};
use crate::minimize::Progress;
use crate::report;
use crate::store::*;
use crate::toolkit::{Toolkit, Version};
use crate::triage::Analysis;

const SAVE_INTERVAL: Duration = Duration::from_secs(30);
const SAMPLES_KEPT: usize = 720;
/// A batch whose result takes longer is not counted.
const BATCH_LIFETIME: u64 = 24 * 3600;
/// How long a finished submission can be fetched.
const SUBMISSION_LIFETIME: u64 = 30 * 24 * 3600;
/// sled cannot go on after a failed write, so work pauses well before the disk is full.
const DISK_RESERVE: u64 = 32 << 20;
const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// A worker that has been silent for this long is not listed.
const WORKER_LIFETIME: Duration = Duration::from_secs(30);

pub struct Coordinator {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub toolkits: Vec<Toolkit>,
    /// Gets each new finding once it is on disk.
    pub announcements: tokio::sync::broadcast::Sender<Finding>,
    grammar: Arc<Grammar>,
    live: Mutex<Live>,
}

struct Live {
    planner: Planner,
    rules: RuleStatistics,
    known: FxHashSet<String>,
    /// The tickets of submissions and minimizations that a worker has.
    leased: FxHashSet<String>,
    progress: FxHashMap<String, Progress>,
    workers: FxHashMap<String, (WorkerStatus, Instant)>,
    /// Of this run alone.
    totals: Totals,
    new_findings: Vec<String>,
    saved_at: Instant,
    state_bytes: Option<(u64, Instant)>,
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
        let planner = Planner::new(&settings, &toolkits, corpus, store.all(&SEEDS)?)?;
        let fresh_seed = u64::from(getrandom::u32().map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?);
        store.change(|changes| {
            let stored = changes.get(&COUNTERS, ONLY)?;
            let seed = settings.seed.or(stored.as_ref().map(|counters| counters.seed)).unwrap_or(fresh_seed);
            changes.put(&COUNTERS, ONLY, &Counters { seed, ..stored.unwrap_or_default() })
        })?;
        let known = [store.keys(&FINDINGS, "")?, store.keys(&ALIASES, "")?]
            .concat()
            .into_iter()
            .filter(|id| !id.contains('-'))
            .collect();
        let (leased, progress, workers, totals, new_findings, state_bytes, paused) = Default::default();
        let rules = store.get(&RULES, ONLY)?.unwrap_or_default();
        let live = Live {
            planner,
            rules,
            known,
            leased,
            progress,
            workers,
            totals,
            new_findings,
            saved_at: Instant::now(),
            state_bytes,
            paused,
        };
        let coordinator = Self {
            store,
            settings,
            toolkits,
            grammar,
            announcements: tokio::sync::broadcast::Sender::new(1024),
            live: Mutex::new(live),
        };
        // A kill can come between a finding and its folder.
        for finding in coordinator.store.all(&FINDINGS)? {
            if !coordinator.store.reports().join(finding.name()).join("report.json").exists() {
                coordinator.write_report(&finding.id)?;
            }
        }
        coordinator.save()?;
        Ok(coordinator)
    }

    /// A job of this priority for a worker with these toolkits, if there is one.
    pub fn next_job(&self, priority: Priority, toolkits: &[Version], has_gpu: bool) -> Result<Option<Job>> {
        let mut live = self.live.lock();
        if !self.has_room(&mut live, priority) {
            return Ok(None);
        }
        let mut lease = |id: &String| live.leased.insert(priority.ticket(id));
        match priority {
            Priority::Submission => {
                for id in self.store.keys(&UPLOADS, "")? {
                    let toolkit = self.store.get(&SUBMISSIONS, &id)?.map(|submission| submission.toolkit);
                    if let Some(toolkit) = toolkit.filter(|toolkit| toolkits.contains(toolkit) && lease(&id)) {
                        return Ok(self.store.get(&UPLOADS, &id)?.map(|case| Job::Submission { id, toolkit, case }));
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
                return self.store.change(|changes| {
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

    /// Does nothing for a ticket that is already closed. New findings are on disk before they are announced.
    pub fn complete(&self, ticket: &str, result: JobResult, cpu_seconds: f64) -> Result<()> {
        let id = ticket.split_once('-').map_or("", |(_, id)| id);
        let mut live = self.live.lock();
        let mut changed = Changed::default();
        let mut totals = Totals { cpu_seconds, ..Totals::default() };
        let is_open = self.store.change(|changes| {
            let is_submission = ticket.starts_with(&Priority::Submission.to_string());
            let is_open = changes.get(&OPEN_BATCHES, ticket)?.is_some()
                || if is_submission {
                    changes.get(&UPLOADS, id)?.is_some()
                } else {
                    changes.get(&QUEUE, id)?.is_some()
                };
            if !is_open {
                return Ok(false);
            }
            changes.remove(&OPEN_BATCHES, ticket);
            if is_submission {
                changes.remove(&UPLOADS, id)
            } else {
                changes.remove(&QUEUE, id)
            }
            match result {
                JobResult::Fuzzed(result) => {
                    totals += result.totals;
                    self.count_batch(changes, &mut live, result, &mut changed)?;
                }
                JobResult::Minimized { analysis, others } => {
                    changed.reports.push(changes.set_analysis(id, &analysis)?.id);
                    changed.signatures.extend(analysis.aliases);
                    others.iter().try_for_each(|other| self.add(changes, other, 1, &mut changed))?;
                }
                JobResult::Submission { outcome, others } => {
                    if let SubmissionOutcome::Report(analysis) = &outcome
                        && analysis.is_minimized
                    {
                        self.add(changes, analysis, 1, &mut changed)?;
                    }
                    others.iter().try_for_each(|other| self.add(changes, other, 1, &mut changed))?;
                    changes.update(&SUBMISSIONS, id, |submission| submission.outcome = Some(outcome))?;
                }
                JobResult::Failed(reason) => {
                    tracing::warn!("{ticket} is set aside: {reason}");
                    changes.update(&SUBMISSIONS, id, |submission| {
                        submission.outcome = Some(SubmissionOutcome::NoReport(reason))
                    })?;
                }
            }
            changes.update(&COUNTERS, ONLY, |counters| counters.totals += totals)?;
            Ok(true)
        })?;
        live.leased.remove(ticket);
        live.progress.remove(ticket);
        if is_open {
            live.totals += totals;
            live.known.extend(changed.signatures);
            live.new_findings.extend(changed.findings.iter().map(|finding| finding.id.clone()));
        }
        let is_save_due = live.saved_at.elapsed() > SAVE_INTERVAL;
        drop(live);
        if !changed.reports.is_empty() || !ticket.starts_with(&Priority::Fuzz.to_string()) {
            self.store.flush()?;
        }
        for id in &changed.reports {
            self.write_report(id)
                .unwrap_or_else(|error| tracing::warn!("{error:#}; `ciccada export` can write it later"));
        }
        for finding in changed.findings {
            tracing::info!("new finding {}: {}", finding.id, finding.title);
            let _ = self.announcements.send(finding);
        }
        if is_save_due { self.save() } else { Ok(()) }
    }

    fn count_batch(
        &self,
        changes: &mut Transaction,
        live: &mut Live,
        result: BatchResult,
        changed: &mut Changed,
    ) -> Result<()> {
        learning::learn(&mut live.rules, &result);
        result.discoveries.iter().try_for_each(|analysis| self.add(changes, analysis, 0, changed))?;
        for hit in result.hits {
            let Some(finding) =
                hit.signature.map(|signature| changes.count_hits(&signature, 1, hit.input)).transpose()?.flatten()
            else {
                continue;
            };
            if let Some(seed) = hit.seed.filter(|_| finding.hits == 1 && !hit.is_slow) {
                live.planner.visit_neighbours(seed);
            }
        }
        for seed in result.seeds {
            let slot = changes
                .update(&COUNTERS, ONLY, |counters| counters.next_seed_slot += 1)?
                .map_or(0, |counters| counters.next_seed_slot);
            changes.put(&SEEDS, &(slot % SEEDS_KEPT as u64).to_string(), &seed)?;
            live.planner.keep(seed);
        }
        Ok(())
    }

    fn add(&self, changes: &mut Transaction, analysis: &Analysis, hits: u64, changed: &mut Changed) -> Result<()> {
        changed.signatures.push(analysis.failure.id.clone());
        let Some(finding) = changes.add_finding(analysis, hits)? else { return Ok(()) };
        changed.reports.push(finding.id.clone());
        if self.settings.ignore.iter().any(|known| finding.id == *known || finding.title.contains(known)) {
            changes.mark(&finding.id, State::Ignored, None)?;
            changes.remove(&QUEUE, &finding.id);
        } else {
            changed.findings.push(finding);
        }
        Ok(())
    }

    pub fn write_report(&self, id: &str) -> Result<()> {
        report::write_in_state(&self.store.entry(id)?, &self.store.folder)
    }

    /// Returns once the submission is on disk.
    pub fn accept(&self, id: &str, toolkit: Version, case: &Case) -> Result<()> {
        let room =
            self.settings.disk_budget.as_u64().saturating_sub(self.live.lock().state_bytes.map_or(0, |(used, _)| used));
        let free = free_bytes(&self.store.folder).saturating_sub(DISK_RESERVE);
        anyhow::ensure!(2 * case.bytes() as u64 <= room.min(free), "the service has no room for it on its disk");
        self.store.change(|changes| {
            changes.put(&SUBMISSIONS, id, &Submission { id: id.into(), toolkit, received: now(), outcome: None })?;
            changes.put(&UPLOADS, id, case)
        })?;
        self.store.flush()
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
        self.store.change(|changes| {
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
        })?;
        self.store.flush()
    }

    fn has_room(&self, live: &mut Live, priority: Priority) -> bool {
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

/// What a result changed, to be acted on once it is stored.
#[derive(Default)]
struct Changed {
    findings: Vec<Finding>,
    reports: Vec<String>,
    signatures: Vec<String>,
}
