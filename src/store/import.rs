//! Takes in findings from report folders. Importing the same ones again changes nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::*;
use crate::triage::{Outcome, Trigger};

/// What became of one report.
#[derive(Serialize, Deserialize)]
pub struct Imported {
    /// Its id in the report, which another bug with the same signature may have here.
    pub given_id: String,
    pub finding: Finding,
    pub is_new: bool,
}

impl Entry {
    /// A finding of format 1 had its place in a state already, perhaps by a person's word, so it is not joined anew.
    pub(super) fn into_current_format(mut self) -> Self {
        if self.finding.signature.is_empty() {
            self.finding.signature = self.analysis.failure.id.clone();
            self.finding.pinned = self.analysis.is_minimized || self.finding.state != State::New;
            for build in self.analysis.builds_with(Outcome::Same).into_iter().chain([self.analysis.build()]) {
                self.finding.set_presence(build, Presence::Seen);
            }
        }
        self
    }

    /// Two copies of one finding: the later state, the better case, and the hits and builds of both.
    pub(super) fn merged(known: Self, other: Self) -> Self {
        let mut finding = known.finding.clone();
        let is_later = |finding: &Finding| (finding.state_changed, finding.state != State::New);
        if is_later(&other.finding) >= is_later(&finding) {
            finding.state = other.finding.state;
            finding.reference = other.finding.reference.clone();
            finding.state_changed = other.finding.state_changed;
        }
        finding.pinned |= other.finding.pinned;
        finding.first_seen = finding.first_seen.min(other.finding.first_seen);
        finding.last_seen = finding.last_seen.max(other.finding.last_seen);
        let all = [&known.finding, &other.finding].into_iter().flat_map(hits_by_source);
        let hits: BTreeMap<u64, u64> = all.into_grouping_map().max().into_iter().collect();
        finding.hits = hits.values().fold(0, |sum, hits| sum.saturating_add(*hits));
        finding.imported_hits = hits.into_iter().filter(|(source, _)| *source != finding.first_seen).collect();
        other.finding.builds.iter().for_each(|record| finding.learn_presence(record.build, record.presence));
        let rank = |Self { finding, analysis }: &Self| {
            (
                finding.origin == Origin::Unconfirmed,
                !analysis.is_minimized,
                analysis.input,
                finding.origin != Origin::Hit,
            )
        };
        if rank(&other) >= rank(&known) {
            return Self { finding, analysis: known.analysis };
        }
        finding.take_case_of(&other.analysis);
        finding.origin = other.finding.origin;
        Self { finding, analysis: other.analysis }
    }
}

/// A source is known by when it first saw the bug.
fn hits_by_source(finding: &Finding) -> Vec<(u64, u64)> {
    let own = finding.imported_hits.iter().fold(finding.hits, |rest, (_, hits)| rest.saturating_sub(*hits));
    finding.imported_hits.iter().copied().chain([(finding.first_seen, own)]).collect()
}

impl Transaction<'_> {
    /// The reports that lie side by side are one list, within which duplicates name their originals.
    pub(super) fn import(&mut self, lists: Vec<Vec<Entry>>) -> Result<Vec<Imported>> {
        let mut imported = Vec::new();
        for list in lists {
            let mut ids = FxHashMap::default();
            let originals_first = list
                .into_iter()
                .map(Entry::into_current_format)
                .sorted_by_key(|entry| entry.finding.state == State::Duplicate);
            for mut entry in originals_first {
                if let Some(renamed) = entry.finding.original().and_then(|original| ids.get(original)) {
                    entry.finding.reference = Some(String::clone(renamed));
                }
                let one = self.import_one(entry)?;
                ids.entry(one.given_id.clone()).or_insert(one.finding.id.clone());
                imported.push(one);
            }
        }
        // Only now, so that no finding is joined to another before its own report has had its say.
        for one in imported.iter().sorted_by_key(|one| (!one.finding.is_reduced(), one.finding.first_seen)) {
            self.end_cycle_at(&one.finding.id)?;
            self.find_group(&one.finding.id)?;
        }
        imported.into_iter().map(|one| Ok(Imported { finding: self.finding(&one.finding.id)?, ..one })).collect()
    }

    fn import_one(&mut self, mut entry: Entry) -> Result<Imported> {
        let given_id = entry.finding.id.clone();
        let known = self.copy_of(&entry)?;
        // A case of its own ends the guess that made an id a duplicate.
        let ends_guess = |known: &Finding| {
            known.origin == Origin::Unconfirmed && !known.pinned && entry.finding.origin != Origin::Unconfirmed
        };
        let is_new = known.as_ref().is_none_or(ends_guess);
        // As hits, since a build that is new here may bring back a bug that is marked as fixed.
        let failing = entry
            .finding
            .builds
            .iter()
            .filter(|record| record.presence.fails())
            .map(|record| record.build)
            .collect_vec();
        let Entry { finding, analysis } = match known {
            Some(known) if is_new => {
                entry.finding.id = known.id;
                entry.finding.state_changed = entry.finding.state_changed.max(known.state_changed + 1);
                entry
            }
            Some(known) => {
                failing.iter().try_for_each(|build| self.note_failure(&known.id, *build))?;
                // The hits of a report that no state has counted are news to the finding's original too.
                let is_uncounted = entry.finding.state != State::Duplicate;
                let merged = Entry::merged(self.entry(&known.id)?, entry);
                if let Some(original) = merged.finding.original().filter(|_| is_uncounted)
                    && self.get(&FINDINGS, original)?.is_some()
                {
                    self.add_hits(original, merged.finding.hits.saturating_sub(known.hits), merged.finding.last_seen)?;
                }
                if !known.is_reduced() && merged.finding.is_reduced() {
                    self.remove(&QUEUE, &known.id);
                }
                merged
            }
            None if self.get(&FINDINGS, &given_id)?.is_some() => {
                entry.finding.id = self.free_id(&entry.analysis)?;
                entry
            }
            None => entry,
        };
        self.save(&finding)?;
        self.save_analysis(&finding, &analysis)?;
        self.enqueue_if_unreduced(&finding.id)?;
        Ok(Imported { given_id, finding, is_new })
    }

    /// The finding here that a report is another copy of. An id that is free is kept, so that it goes on answering.
    fn copy_of(&self, entry: &Entry) -> Result<Option<Finding>> {
        let Some(namesake) = self.get(&FINDINGS, &entry.finding.id)? else { return Ok(None) };
        // An id that is no signature was made for one case.
        if !entry.analysis.failure.is_coarse() || entry.finding.id != entry.finding.signature {
            return Ok(Some(namesake));
        }
        let (known, new) = (Trigger::of(&self.entry(&namesake.id)?.analysis), Trigger::of(&entry.analysis));
        let are_two_bugs = known.is_reduced && new.is_reduced && !known.overlaps(&new);
        let is_same_record = namesake.first_seen == entry.finding.first_seen && !are_two_bugs;
        if is_same_record { Ok(Some(namesake)) } else { self.finding_for(&entry.analysis) }
    }
}
