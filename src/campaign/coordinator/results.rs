//! Counts what comes back from workers, once.

use anyhow::Result;

use super::disk::unless_full;
use super::{Coordinator, Live, SAVE_INTERVAL};
use crate::campaign::{BatchResult, JobResult, Priority, learning};
use crate::store::*;
use crate::toolkit::BuildId;
use crate::triage::{Analysis, Replayed};
use crate::verdict::Kind;

impl Coordinator {
    /// Does nothing for a ticket that is already closed. New findings are on disk before they are announced.
    /// False if the disk has no room for the result, which must then be offered again.
    pub fn complete(&self, ticket: &str, result: &JobResult, cpu_seconds: f64) -> Result<bool> {
        let Some((priority, id)) = Priority::split(ticket) else { return Ok(true) };
        let mut live = self.live.lock();
        let mut totals = Totals { cpu_seconds, ..Totals::default() };
        if let JobResult::Fuzzed(batch) = result {
            totals += batch.totals;
        }
        let stored = self.store.change(|changes| {
            changes.remove(&STARTS, ticket);
            let new = match priority {
                Priority::Submission if changes.get(&WAITING, id)?.is_some() => {
                    self.end_submission(changes, id, result)?
                }
                Priority::Replay if let Some((id, build)) = live.replays.get(ticket) => {
                    end_replay(changes, id, *build, result)?
                }
                Priority::Minimize if changes.get(&QUEUE, id)?.is_some() => self.end_reduction(changes, id, result)?,
                Priority::Fuzz if changes.get(&OPEN_BATCHES, ticket)?.is_some() => {
                    changes.remove(&OPEN_BATCHES, ticket);
                    self.end_batch(changes, &mut live, result)?
                }
                _ => return Ok(None),
            };
            changes.update(&COUNTERS, ONLY, |counters| counters.totals += totals)?;
            Ok(Some(new))
        });
        let Some(new) = unless_full(stored)? else {
            self.has_room(&mut live, Priority::Submission);
            return Ok(false);
        };
        if priority == Priority::Submission {
            self.store.remove_upload(id);
        }
        live.leased.remove(ticket);
        live.progress.remove(ticket);
        live.replays.remove(ticket);
        if let Some(new) = &new {
            live.totals += totals;
            live.new_findings.extend(new.iter().map(|finding| finding.id.clone()));
        }
        let is_save_due = live.saved_at.elapsed() > SAVE_INTERVAL;
        drop(live);
        self.update_reports(Urgency::Now);
        for finding in new.into_iter().flatten() {
            tracing::info!("new finding {}: {}", finding.id, finding.title);
            let _ = self.announcements.send(finding);
        }
        if is_save_due {
            self.save()?;
        }
        Ok(true)
    }

    fn end_submission(&self, changes: &mut Transaction, id: &str, result: &JobResult) -> Result<Vec<Finding>> {
        changes.remove(&WAITING, id);
        let JobResult::Submission { outcome, others } = result else {
            tracing::warn!("submission {id} is set aside: {}", result.reason());
            self.store.save_outcome(id, &SubmissionOutcome::NoReport(result.reason()))?;
            return Ok(Vec::new());
        };
        self.store.save_outcome(id, outcome)?;
        let own = match outcome {
            SubmissionOutcome::Report(analysis) if analysis.is_minimized => Some(&**analysis),
            _ => None,
        };
        self.add(changes, own.into_iter().chain(others), 1)
    }

    fn end_reduction(&self, changes: &mut Transaction, id: &str, result: &JobResult) -> Result<Vec<Finding>> {
        let was_held_back = self.is_held_back(&changes.finding(id)?);
        let others = self.take_reduction(changes, id, result)?;
        let own = changes.finding(id)?;
        let is_settled = own.is_reduced() || changes.get(&QUEUE, id)?.is_none();
        let is_news = was_held_back && is_settled && own.state == State::New;
        Ok(is_news.then_some(own).into_iter().chain(others).collect())
    }

    /// A finding with the signature of a known bug is announced only once its reduction has shown it to be another.
    fn is_held_back(&self, finding: &Finding) -> bool {
        self.settings.minimize && finding.id != finding.signature && !finding.is_reduced()
    }

    fn take_reduction(&self, changes: &mut Transaction, id: &str, result: &JobResult) -> Result<Vec<Finding>> {
        let JobResult::Minimized { analysis, others } = result else {
            let is_retried = !matches!(result, JobResult::SetAside) && changes.fail_reduction(id)?;
            if !is_retried {
                changes.remove(&QUEUE, id);
            }
            let sequel = match is_retried {
                true => "it will be tried again".into(),
                false => format!("it is set aside until `ciccada requeue {id}`, or until another input shows it"),
            };
            tracing::warn!("finding {id} could not be minimized: {}; {sequel}", result.reason());
            return Ok(Vec::new());
        };
        let another_bug = changes.finish_reduction(id, analysis)?;
        if let Some(original) = changes.finding(id)?.original() {
            tracing::info!("finding {id} is a duplicate of {original}");
        }
        self.add(changes, another_bug.into_iter().chain(others), 1)
    }

    fn end_batch(&self, changes: &mut Transaction, live: &mut Live, result: &JobResult) -> Result<Vec<Finding>> {
        changes.may_be_lost();
        let JobResult::Fuzzed(batch @ BatchResult { discoveries, hits, .. }) = result else {
            tracing::warn!("a batch has failed: {}", result.reason());
            return Ok(Vec::new());
        };
        learning::learn(&mut live.rules, batch);
        let mut new = self.add(changes, discoveries, 0)?;
        for hit in hits {
            let finding = match (&hit.finding, &hit.signature) {
                (Some(id), _) => changes.get(&FINDINGS, id)?,
                (None, Some(signature)) => changes.finding_for_signature(signature)?,
                (None, None) => None,
            };
            let Some(finding) = finding else { continue };
            changes.count_hits(&finding.id, 1, hit.toolkit)?;
            hit.input.iter().try_for_each(|input| changes.keep_input(&finding.id, input.clone()))?;
            // Most mutants keep their parent's bug, which is costly where it takes a limit or a reduction to see that.
            let is_expensive = hit.is_slow || finding.kind == Kind::WrongCode;
            let is_first = finding.hits == 0 && finding.state != State::Duplicate;
            if let Some(seed) = hit.seed.as_ref().filter(|_| is_first && !is_expensive) {
                live.planner.visit_neighbours(seed.clone());
            }
        }
        for finding in &mut new {
            *finding = changes.finding(&finding.id)?;
        }
        Ok(new)
    }

    /// Gives the findings to announce.
    fn add<'a>(
        &self,
        changes: &mut Transaction,
        analyses: impl IntoIterator<Item = &'a Analysis>,
        hits: u64,
    ) -> Result<Vec<Finding>> {
        let mut new = Vec::new();
        for analysis in analyses {
            let Some(finding) = changes.add_finding(analysis, hits)?.filter(|new| new.state == State::New) else {
                continue;
            };
            let is_title_ignored = self.settings.ignore.iter().any(|words| finding.title.contains(words));
            if !is_title_ignored && !self.settings.ignore.contains(&finding.id) {
                new.extend(Some(finding).filter(|finding| !self.is_held_back(finding)));
                continue;
            }
            changes.set_state(&finding.id, State::Ignored, None)?;
            // Without a reduced case, an ignored id would hide every other bug with its coarse signature.
            if is_title_ignored || !analysis.failure.is_coarse() {
                changes.remove(&QUEUE, &finding.id);
            }
        }
        Ok(new)
    }
}

fn end_replay(changes: &mut Transaction, id: &str, build: BuildId, result: &JobResult) -> Result<Vec<Finding>> {
    match result {
        // So that the next start does not try it again.
        JobResult::SetAside => drop(changes.note_replay(id, &Replayed::unsupported(build))?),
        JobResult::Replayed(replayed) => drop(changes.note_replay(id, replayed)?),
        _ => tracing::warn!("finding {id} could not be replayed: {}", result.reason()),
    }
    Ok(Vec::new())
}
