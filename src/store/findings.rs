//! How findings are added and counted, and which of a signature's findings a case belongs to.

use anyhow::{Context, Result};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::toolkit::BuildId;
use crate::triage::{Analysis, Trigger};

/// Where the triggers of a family are in their table.
pub(super) fn family_prefix(trigger: &Trigger) -> Option<String> {
    Some(format!("{:016x}/", xxh3_64(trigger.family.as_ref()?.as_bytes())))
}

impl Transaction<'_> {
    /// By its whole id.
    pub fn finding(&self, id: &str) -> Result<Finding> {
        self.get(&FINDINGS, id)?.with_context(|| format!("there is no finding {id}"))
    }

    pub fn entry(&self, id: &str) -> Result<Entry> {
        let analysis = self.get(&ANALYSES, id)?.with_context(|| format!("there is no finding {id}"))?;
        Ok(Entry { finding: self.finding(id)?, analysis })
    }

    /// Oldest first.
    pub fn with_signature(&self, signature: &str) -> Result<Vec<Finding>> {
        self.get(&SIGNATURES, signature)?.unwrap_or_default().iter().map(|id| self.finding(id)).collect()
    }

    pub(super) fn save(&mut self, finding: &Finding) -> Result<()> {
        let old = self.get(&FINDINGS, &finding.id)?;
        if old.as_ref() == Some(finding) {
            return Ok(());
        }
        old.iter().chain([finding]).for_each(|version| self.seal.toggle_mark(version));
        let recounted = old.map(|old| Finding { hits: finding.hits, last_seen: finding.last_seen, ..old });
        let urgency = if recounted.as_ref() == Some(finding) { Urgency::Counts } else { Urgency::Now };
        self.note_outdated_report(&finding.id, urgency)?;
        self.put(&FINDINGS, &finding.id, finding)
    }

    pub(super) fn edit(&mut self, id: &str, change: impl FnOnce(&mut Finding)) -> Result<Finding> {
        let mut finding = self.finding(id)?;
        change(&mut finding);
        self.save(&finding)?;
        Ok(finding)
    }

    pub(super) fn save_analysis(&mut self, finding: &Finding, analysis: &Analysis) -> Result<()> {
        let (id, trigger) = (&finding.id, Trigger::of(analysis));
        // They differ where a finding was reduced on a later build than the one that it was found on.
        for signature in [&finding.signature, &trigger.signature] {
            let ids = self.get(&SIGNATURES, signature)?.unwrap_or_default();
            self.put(&SIGNATURES, signature, &ids.into_iter().chain([id.clone()]).unique().collect())?;
        }
        if let Some(prefix) = family_prefix(&trigger).filter(|_| finding.origin != Origin::Unconfirmed) {
            self.put(&TRIGGERS, &(prefix + id), &trigger)?;
        }
        self.note_outdated_report(id, Urgency::Now)?;
        self.put(&ANALYSES, id, analysis)
    }

    /// The finding whose place a confirmed case would take, or whose hit it is.
    pub fn finding_for(&self, analysis: &Analysis) -> Result<Option<Finding>> {
        let (candidates, new) = (self.with_signature(&analysis.failure.id)?, Trigger::of(analysis));
        if !new.is_coarse {
            return Ok(candidates.into_iter().next());
        }
        let mut undecided = None;
        for finding in candidates {
            let known = Trigger::of(&self.entry(&finding.id)?.analysis);
            if finding.origin == Origin::Unconfirmed || known.takes(&new) {
                return Ok(Some(finding));
            }
            if !new.is_reduced && finding.is_undecided() {
                undecided = undecided.or(Some(finding));
            }
        }
        Ok(undecided)
    }

    pub(super) fn free_id(&self, analysis: &Analysis) -> Result<String> {
        let trigger = Trigger::of(analysis);
        let mut id = trigger.signature.clone();
        while self.get(&FINDINGS, &id)?.is_some() {
            id = trigger.id_after(&id);
        }
        Ok(id)
    }

    /// Stores a confirmed failure, and gives its finding if that is new, even if it became a duplicate at once. An
    /// unreduced one is queued for minimizing.
    pub fn add_finding(&mut self, analysis: &Analysis, hits: u64) -> Result<Option<Finding>> {
        let known = self.finding_for(analysis)?;
        let id = known.as_ref().map_or_else(|| self.free_id(analysis), |known| Ok(known.id.clone()))?;
        let is_new = known.as_ref().is_none_or(|known| known.origin == Origin::Unconfirmed && !known.pinned);
        if is_new {
            let state_changed = known.as_ref().map_or(0, |known| known.state_changed + 1);
            self.save(&Finding { id: id.clone(), hits: 0, state_changed, ..Finding::of(analysis) })?;
        }
        if known.is_none_or(|known| known.origin == Origin::Unconfirmed || !known.is_reduced() && analysis.is_minimized)
        {
            self.set_analysis(&id, analysis)?;
        }
        self.count_hits(&id, hits, analysis.build())?;
        self.keep_input(&id, Input::of(analysis))?;
        is_new.then(|| self.finding(&id)).transpose()
    }

    /// Also joins the findings that the analysis shows to be this bug.
    pub(super) fn set_analysis(&mut self, id: &str, analysis: &Analysis) -> Result<()> {
        let finding = self.edit(id, |finding| finding.take_case_of(analysis))?;
        self.save_analysis(&finding, analysis)?;
        self.remove(&QUEUE, id);
        self.enqueue_if_unreduced(id)?;
        self.find_group(id)
    }

    /// The finding that gets a hit which a worker knew only by its signature.
    pub fn finding_for_signature(&self, signature: &str) -> Result<Option<Finding>> {
        let confirmed = self.with_signature(signature)?.into_iter().filter(|one| one.origin != Origin::Unconfirmed);
        // The last of equals: a worker may not have known yet that the newest one is reduced.
        Ok(confirmed.max_by_key(Finding::is_undecided))
    }

    /// They count for the findings that this one is a duplicate of too.
    pub fn count_hits(&mut self, id: &str, hits: u64, build: BuildId) -> Result<()> {
        self.add_hits(id, hits, now())?;
        self.note_failure(id, build)
    }

    pub(super) fn add_hits(&mut self, id: &str, hits: u64, seen: u64) -> Result<()> {
        for mut finding in self.chain(id)? {
            finding.hits = finding.hits.saturating_add(hits);
            finding.last_seen = finding.last_seen.max(seen);
            self.save(&finding)?;
        }
        Ok(())
    }
}

impl Finding {
    /// Whether no reduced case says yet what it needs. Any hit with its signature may then be its own.
    pub(super) fn is_undecided(&self) -> bool {
        !self.is_reduced() && self.state != State::Duplicate
    }

    pub(super) fn take_case_of(&mut self, analysis: &Analysis) {
        self.input = analysis.input;
        self.tokens = Self::of(analysis).tokens;
        self.title = analysis.title();
        self.origin = Origin::Hit;
    }
}
