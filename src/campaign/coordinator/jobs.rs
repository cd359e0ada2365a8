//! Chooses the next job for a worker.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::disk::unless_full;
use super::{Coordinator, Live};
use crate::campaign::share::FINDING_TIME;
use crate::campaign::{Job, JobResult, Priority, Reduction, learning};
use crate::store::*;
use crate::toolkit::{BuildId, Toolkit};

/// A known bug gets another signature from each build. Its case tells which, and whether the bug is still there.
pub(super) fn replays(store: &Store, toolkits: &[Toolkit]) -> Result<BTreeMap<String, (String, BuildId)>> {
    let mut replays = BTreeMap::new();
    for finding in store.all(&FINDINGS)?.iter().filter(|finding| finding.has_own_case()) {
        for build in toolkits.iter().map(|toolkit| toolkit.build).filter(|build| finding.presence_in(*build).is_none())
        {
            // Only `recheck` runs the programs of reports.
            if store.view().entry(&finding.id)?.analysis.case.recipe.run.is_none() {
                replays.insert(Job::replay_ticket(&finding.id, build), (finding.id.clone(), build));
            }
        }
    }
    Ok(replays)
}

impl Live {
    fn is_free(&self, ticket: &str) -> bool {
        !self.leased.contains(ticket) && !self.suspects.must_wait(ticket, &self.leased)
    }
}

impl Coordinator {
    /// A job of this priority for a worker with these toolkits, if there is one.
    pub fn next_job(&self, priority: Priority, toolkits: &[BuildId], has_gpu: bool) -> Result<Option<Job>> {
        self.state_size.refresh(&self.store.folder);
        let mut live = self.live.lock();
        if !self.has_room(&mut live, priority) {
            return Ok(None);
        }
        let job = match priority {
            Priority::Submission => {
                let Some((id, toolkit)) = self.next_submission(&live, toolkits)? else { return Ok(None) };
                match self.store.upload(&id) {
                    Ok(Upload { case, baseline, .. }) => {
                        Some(Job::Submission { id, toolkit, baseline, case, time: self.settings.submission_time })
                    }
                    Err(error) => {
                        drop(live);
                        let failed = JobResult::Failed(format!("its upload cannot be read: {error:#}"));
                        return self.complete(&priority.ticket(&id), &failed, 0.0).map(|_| None);
                    }
                }
            }
            Priority::Replay => self.next_replay(&live, toolkits)?,
            Priority::Minimize if self.settings.minimize => self.next_reduction(&live, toolkits)?,
            Priority::Fuzz if self.settings.fuzz => return self.next_batch(&mut live, toolkits, has_gpu),
            Priority::Minimize | Priority::Fuzz => None,
        };
        live.leased.extend(job.as_ref().map(Job::ticket));
        Ok(job)
    }

    /// The campaign's build that a stored name means, or else one that has taken its place under the same version.
    fn build_for(&self, name: BuildId) -> Option<BuildId> {
        let builds = || self.toolkits.iter().map(|toolkit| toolkit.build);
        builds().find(|build| name.covers(*build)).or_else(|| builds().find(|build| build.version == name.version))
    }

    fn next_submission(&self, live: &Live, toolkits: &[BuildId]) -> Result<Option<(String, BuildId)>> {
        let waiting = self.store.view().under(&WAITING, "")?.into_iter();
        let mut possible = waiting.filter_map(|(id, name)| Some((id, self.build_for(name)?)));
        let has_baseline = |id: &str| {
            let baseline = self.store.upload(id).ok().and_then(|upload| upload.baseline);
            baseline.is_none_or(|baseline| toolkits.contains(&baseline))
        };
        Ok(possible.find(|(id, build)| {
            toolkits.contains(build) && live.is_free(&Priority::Submission.ticket(id)) && has_baseline(id)
        }))
    }

    fn next_replay(&self, live: &Live, toolkits: &[BuildId]) -> Result<Option<Job>> {
        let next = live.replays.iter().find(|(ticket, (_, build))| toolkits.contains(build) && live.is_free(ticket));
        let Some((_, (id, toolkit))) = next else { return Ok(None) };
        let analysis = Box::new(self.store.view().entry(id)?.analysis);
        Ok(Some(Job::Replay { id: id.clone(), toolkit: *toolkit, analysis }))
    }

    fn next_reduction(&self, live: &Live, toolkits: &[BuildId]) -> Result<Option<Job>> {
        let view = self.store.view();
        for (id, queued) in view.under(&QUEUE, "")? {
            if queued.not_before > now() || !live.is_free(&Priority::Minimize.ticket(&id)) {
                continue;
            }
            let usable =
                |input: Input| Some((self.build_for(input.toolkit).filter(|own| toolkits.contains(own))?, input));
            let mut inputs = view.inputs(&id)?.into_iter().filter_map(usable).collect_vec();
            if inputs.is_empty() {
                continue;
            }
            let (toolkit, input) = inputs.remove(queued.failures % inputs.len());
            let known = view.entry(&id)?.analysis;
            let mut unsorted = Vec::new();
            if known.failure.is_coarse() && !known.is_minimized {
                // Smaller inputs may have pushed out the case that the finding was made for.
                let all = inputs.into_iter().map(|(_, input)| input).chain([Input::of(&known)]);
                unsorted.extend(all.filter(|other| other.case != input.case).unique_by(|other| other.case.clone()));
            }
            let (failed_on, failure) = (known.build(), known.failure);
            let (time, uses_catalogue) = (FINDING_TIME, self.settings.catalogue);
            let reduction = Reduction { id, failure, failed_on, toolkit, input, unsorted, time, uses_catalogue };
            return Ok(Some(Job::Minimize(Box::new(reduction))));
        }
        Ok(None)
    }

    fn next_batch(&self, live: &mut Live, toolkits: &[BuildId], has_gpu: bool) -> Result<Option<Job>> {
        let planned = self.store.change(|changes| {
            changes.may_be_lost();
            let mut counters = changes.get(&COUNTERS, ONLY)?.unwrap_or_default();
            let (place, damping) = ([counters.seed, counters.next_batch], learning::damping(&live.rules));
            let Some(mut batch) = live.planner.plan(&self.settings, place, toolkits, has_gpu, damping) else {
                return Ok(None);
            };
            if live.known.0 != self.store.revision() {
                live.known = (self.store.revision(), Arc::new(self.store.known(self.settings.catalogue)?));
            }
            batch.known = live.known.1.clone();
            let job = Job::Fuzz(Box::new(batch));
            counters.next_batch += 1;
            changes.put(&COUNTERS, ONLY, &counters)?;
            changes.put(&OPEN_BATCHES, &job.ticket(), &now())?;
            Ok(Some(job))
        });
        Ok(unless_full(planned)?.flatten())
    }
}
