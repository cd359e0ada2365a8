//! Counts what comes back from workers, once.

use anyhow::Result;

use super::disk::unless_full;
use super::news::News;
use super::{Coordinator, Live, SAVE_INTERVAL};
use crate::campaign::{BatchResult, JobResult, Priority, learning};
use crate::store::*;
use crate::toolkit::BuildId;
use crate::triage::Replayed;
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
            let mut news = News::default();
            match priority {
                Priority::Submission if changes.get(&WAITING, id)?.is_some() => {
                    self.end_submission(changes, id, result, &mut news)?
                }
                Priority::Replay if let Some((id, build)) = live.replays.get(ticket) => {
                    end_replay(changes, id, *build, result)?
                }
                Priority::Minimize if changes.get(&QUEUE, id)?.is_some() => {
                    self.end_reduction(changes, id, result, &mut news)?
                }
                Priority::Fuzz if changes.get(&OPEN_BATCHES, ticket)?.is_some() => {
                    changes.remove(&OPEN_BATCHES, ticket);
                    self.end_batch(changes, &mut live, result, &mut news)?
                }
                _ => return Ok(None),
            }
            changes.update(&COUNTERS, ONLY, |counters| counters.totals += totals)?;
            Ok(Some(news))
        });
        let Some(news) = unless_full(stored)? else {
            self.has_room(&mut live, Priority::Submission);
            return Ok(false);
        };
        if priority == Priority::Submission {
            self.store.remove_upload(id);
        }
        live.leased.remove(ticket);
        live.replays.remove(ticket);
        if let Some(news) = &news {
            live.totals += totals;
            live.new_findings.extend(news.found.iter().cloned());
        }
        let is_save_due = live.saved_at.elapsed() > SAVE_INTERVAL;
        drop(live);
        self.update_reports(Urgency::Now);
        self.announce(&news.unwrap_or_default(), priority != Priority::Submission)?;
        if is_save_due {
            self.save()?;
        }
        Ok(true)
    }

    fn end_submission(&self, changes: &mut Transaction, id: &str, result: &JobResult, news: &mut News) -> Result<()> {
        changes.remove(&WAITING, id);
        let JobResult::Submission { outcome, others } = result else {
            tracing::warn!("submission {id} is set aside: {}", result.reason());
            return self.store.save_outcome(id, &SubmissionOutcome::NoReport(result.reason()));
        };
        self.store.save_outcome(id, outcome)?;
        let own = match outcome {
            SubmissionOutcome::Report(analysis) if analysis.is_minimized => Some(&**analysis),
            _ => None,
        };
        self.add(changes, own.into_iter().chain(others), 1, news)
    }

    fn end_reduction(&self, changes: &mut Transaction, id: &str, result: &JobResult, news: &mut News) -> Result<()> {
        let before = changes.finding(id)?;
        self.take_reduction(changes, id, result, news)?;
        let own = changes.finding(id)?;
        if before.is_reduced() || !own.is_reduced() && changes.get(&QUEUE, id)?.is_some() {
            return Ok(());
        }
        match own.state {
            State::New => {
                news.found.extend(self.is_held_back(&before).then(|| id.to_owned()));
                news.settled.push(id.to_owned());
            }
            State::Known => news.known.push(id.to_owned()),
            _ => {}
        }
        Ok(())
    }

    fn take_reduction(&self, changes: &mut Transaction, id: &str, result: &JobResult, news: &mut News) -> Result<()> {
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
            return Ok(());
        };
        let another_bug = changes.finish_reduction(id, analysis)?;
        if another_bug.is_none() {
            self.apply_lists(changes, id, analysis)?;
        }
        if let Some(original) = changes.finding(id)?.original() {
            tracing::info!("finding {id} is a duplicate of {original}");
        }
        self.add(changes, another_bug.into_iter().chain(others), 1, news)
    }

    fn end_batch(&self, changes: &mut Transaction, live: &mut Live, result: &JobResult, news: &mut News) -> Result<()> {
        changes.may_be_lost();
        let JobResult::Fuzzed(batch @ BatchResult { discoveries, hits, .. }) = result else {
            tracing::warn!("a batch has failed: {}", result.reason());
            return Ok(());
        };
        learning::learn(&mut live.rules, batch);
        self.add(changes, discoveries, 0, news)?;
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
        Ok(())
    }
}

fn end_replay(changes: &mut Transaction, id: &str, build: BuildId, result: &JobResult) -> Result<()> {
    match result {
        // So that the next start does not try it again.
        JobResult::SetAside => drop(changes.note_replay(id, &Replayed::unsupported(build))?),
        JobResult::Replayed(replayed) => drop(changes.note_replay(id, replayed)?),
        _ => tracing::warn!("finding {id} could not be replayed: {}", result.reason()),
    }
    Ok(())
}
