//! Counts what comes back from workers, once.

use anyhow::Result;

use super::disk::unless_full;
use super::{Coordinator, Live, SAVE_INTERVAL};
use crate::campaign::{BatchResult, JobResult, Priority, learning};
use crate::compile::Kind;
use crate::store::*;
use crate::triage::Analysis;

/// What a result changed, to be acted on once it is stored.
#[derive(Default)]
struct Changed {
    findings: Vec<Finding>,
    reports: Vec<String>,
    signatures: Vec<String>,
}

impl Coordinator {
    /// Does nothing for a ticket that is already closed. New findings are on disk before they are announced.
    /// False if the disk has no room for the result, which must then be offered again.
    pub fn complete(&self, ticket: &str, result: &JobResult, cpu_seconds: f64) -> Result<bool> {
        let id = ticket.split_once('-').map_or("", |(_, id)| id);
        let mut live = self.live.lock();
        let mut changed = Changed::default();
        let mut totals = Totals { cpu_seconds, ..Totals::default() };
        let stored = self.store.change(|changes| {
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
            changes.remove(&STARTS, ticket);
            if is_submission {
                changes.remove(&UPLOADS, id)
            } else {
                changes.remove(&QUEUE, id)
            }
            match result {
                JobResult::Fuzzed(result) => {
                    totals += result.totals;
                    self.count_batch(changes, &mut live, result, &mut changed)?;
                    if changed.reports.is_empty() {
                        changes.may_be_lost();
                    }
                }
                JobResult::Minimized { analysis, others } => {
                    changed.reports.push(changes.set_analysis(id, analysis)?.id);
                    changed.signatures.extend(analysis.aliases.clone());
                    others.iter().try_for_each(|other| self.add(changes, other, 1, &mut changed))?;
                }
                JobResult::Submission { outcome, others } => {
                    if let SubmissionOutcome::Report(analysis) = outcome
                        && analysis.is_minimized
                    {
                        self.add(changes, analysis, 1, &mut changed)?;
                    }
                    others.iter().try_for_each(|other| self.add(changes, other, 1, &mut changed))?;
                    changes.update(&SUBMISSIONS, id, |submission| submission.outcome = Some(outcome.clone()))?;
                }
                JobResult::Failed(reason) => {
                    tracing::warn!("{ticket} is set aside: {reason}");
                    changes.update(&SUBMISSIONS, id, |submission| {
                        submission.outcome = Some(SubmissionOutcome::NoReport(reason.clone()))
                    })?;
                }
            }
            changes.update(&COUNTERS, ONLY, |counters| counters.totals += totals)?;
            Ok(true)
        });
        let Some(is_open) = unless_full(stored)? else {
            self.has_room(&mut live, Priority::Submission);
            return Ok(false);
        };
        live.leased.remove(ticket);
        live.progress.remove(ticket);
        if is_open {
            live.totals += totals;
            live.known.extend(changed.signatures);
            live.new_findings.extend(changed.findings.iter().map(|finding| finding.id.clone()));
        }
        let is_save_due = live.saved_at.elapsed() > SAVE_INTERVAL;
        drop(live);
        for id in &changed.reports {
            self.write_report(id)
                .unwrap_or_else(|error| tracing::warn!("{error:#}; `ciccada export` can write it later"));
        }
        for finding in changed.findings {
            tracing::info!("new finding {}: {}", finding.id, finding.title);
            let _ = self.announcements.send(finding);
        }
        if is_save_due {
            self.save()?;
        }
        Ok(true)
    }

    fn count_batch(
        &self,
        changes: &mut Transaction,
        live: &mut Live,
        result: &BatchResult,
        changed: &mut Changed,
    ) -> Result<()> {
        learning::learn(&mut live.rules, result);
        result.discoveries.iter().try_for_each(|analysis| self.add(changes, analysis, 0, changed))?;
        for hit in &result.hits {
            let Some(finding) = hit
                .signature
                .as_ref()
                .map(|signature| changes.count_hits(signature, 1, hit.input.clone()))
                .transpose()?
                .flatten()
            else {
                continue;
            };
            // Most mutants keep their parent's bug, which is dear where it takes a limit or a reduction to see that.
            let is_dear = hit.is_slow || finding.kind == Kind::WrongCode;
            if let Some(seed) = hit.seed.as_ref().filter(|_| finding.hits == 1 && !is_dear) {
                live.planner.visit_neighbours(seed.clone());
            }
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
}
