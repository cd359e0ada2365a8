//! A bug is a group of findings: one that stands for it, and its duplicates. Each keeps its own id, case and report,
//! so any join can be undone.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::findings::family_prefix;
use super::*;
use crate::triage::{Analysis, Trigger, Validity};
use crate::verdict::Failure;

impl Transaction<'_> {
    /// A finding, the one that it is a duplicate of, and so on.
    pub fn chain(&self, id: &str) -> Result<Vec<Finding>> {
        let mut chain = vec![self.finding(id)?];
        while let Some(next) =
            chain[chain.len() - 1].original().filter(|next| chain.iter().all(|seen| seen.id != *next))
        {
            // An imported duplicate may name a finding that is not here.
            let Some(original) = self.get(&FINDINGS, next)? else { break };
            chain.push(original);
        }
        Ok(chain)
    }

    /// The finding that stands for the bug that this one shows.
    pub fn first_of_bug(&self, id: &str) -> Result<Finding> {
        let mut chain = self.chain(id)?;
        Ok(chain.swap_remove(chain.len() - 1))
    }

    /// A person's word, which no later join overrules.
    pub fn mark(&mut self, id: &str, state: State, reference: Option<String>) -> Result<Finding> {
        let former = self.first_of_bug(id)?;
        self.set_state(id, state, reference)?;
        // If either could still be joined to the other, they would not stay apart.
        self.edit(&former.id, |former| former.pinned = true)?;
        self.enqueue_if_unreduced(id)?;
        self.edit(id, |finding| finding.pinned = true)
    }

    /// A duplicate takes its hits along when it joins a group or leaves one.
    pub fn set_state(&mut self, id: &str, state: State, reference: Option<String>) -> Result<()> {
        if let Some(original) = reference.as_ref().filter(|_| state == State::Duplicate) {
            ensure!(original != id, "a finding cannot be a duplicate of itself");
            ensure!(
                self.chain(original)?.iter().all(|finding| finding.id != id),
                "{original} is a duplicate of {id} already; `ciccada mark {original} new` parts them"
            );
        }
        let hits = self.finding(id)?.hits;
        for mut former in self.chain(id)?.into_iter().skip(1) {
            former.hits = former.hits.saturating_sub(hits).max(u64::from(former.origin == Origin::Hit));
            self.save(&former)?;
        }
        let finding = self.edit(id, |finding| finding.set_mark(state, reference))?;
        if let Some(original) = finding.original() {
            self.add_hits(original, hits, finding.last_seen)?;
            for record in finding.builds.iter().filter(|record| record.presence.fails()) {
                self.note_failure(original, record.build)?;
            }
        }
        Ok(())
    }

    /// Format 1 let findings be duplicates of each other, and an import can bring together two halves of a cycle.
    pub(super) fn end_cycle_at(&mut self, id: &str) -> Result<()> {
        if self.first_of_bug(id)?.original() == Some(id) {
            self.edit(id, |finding| finding.set_mark(State::New, None))?;
        }
        Ok(())
    }

    /// Joins a finding with all that its case shows to be the same bug, and stores the other signatures of that case.
    pub(super) fn find_group(&mut self, id: &str) -> Result<()> {
        let Entry { finding, analysis } = self.entry(id)?;
        if finding.origin == Origin::Unconfirmed {
            return Ok(());
        }
        let own = Trigger::of(&analysis);
        let family = family_prefix(&own).map(|prefix| self.under(&TRIGGERS, &prefix)).transpose()?.unwrap_or_default();
        let alike = family.iter().filter(|(_, other)| own.is_same_bug(other));
        for (other, _) in alike.sorted_by_key(|(_, other)| other.signature != own.signature) {
            self.join(other, id)?;
        }
        let variants = analysis.under_other_signatures().collect_vec();
        for alias in
            analysis.aliases.iter().filter(|alias| variants.iter().all(|variant| variant.failure.id != **alias))
        {
            let listed = self.with_signature(alias)?;
            if listed.is_empty() {
                self.add_unconfirmed(alias, id)?;
            }
            for other in listed {
                if family.get(&other.id).is_some_and(|other| own.overlaps(other)) {
                    self.join(&other.id, id)?;
                }
            }
        }
        variants.iter().try_for_each(|variant| self.add_variant(id, variant))?;
        self.note_matrix(id, &analysis)
    }

    /// The bug's first finding stands for it, unless its input is invalid or unreduced and the other's is not, or
    /// only the other is in the catalogue.
    pub(super) fn join(&mut self, known: &str, newcomer: &str) -> Result<()> {
        let mut firsts = [self.first_of_bug(known)?, self.first_of_bug(newcomer)?];
        let can_move = |finding: &Finding| matches!(finding.state, State::New | State::Known) && !finding.pinned;
        firsts.sort_by_key(|first| {
            (
                can_move(first),
                first.state != State::Known,
                !first.is_reduced(),
                first.input == Validity::Invalid,
                first.first_seen,
            )
        });
        let [original, duplicate] = firsts;
        let are_two_entries = original.state == duplicate.state && original.reference != duplicate.reference;
        if original.id != duplicate.id && can_move(&duplicate) && !are_two_entries {
            self.set_state(&duplicate.id, State::Duplicate, Some(original.id.clone()))?;
            if original.is_reduced() && !duplicate.is_reduced() {
                self.remove(&QUEUE, &duplicate.id);
            }
        }
        Ok(())
    }

    /// Stores the signature under which the real nvcc has shown a finding's case on another build or architecture.
    pub(super) fn add_variant(&mut self, id: &str, variant: &Analysis) -> Result<()> {
        match self.finding_for(variant)? {
            Some(known) if known.origin == Origin::Unconfirmed => {
                let confirmed = self.edit(&known.id, |finding| {
                    finding.take_case_of(variant);
                    finding.toolkit = variant.toolkit;
                    finding.origin = Origin::Replay;
                })?;
                self.save_analysis(&confirmed, variant)?;
                self.note_failure(&known.id, variant.build())
            }
            Some(known) => {
                self.join(id, &known.id)?;
                self.note_failure(&known.id, variant.build())
            }
            None => {
                let finding = Finding { id: self.free_id(variant)?, origin: Origin::Replay, ..Finding::of(variant) };
                self.add_duplicate(finding, variant, id)
            }
        }
    }

    /// Lets a signature that a report only lists answer as an id. The first real hit gives it a case of its own.
    pub(super) fn add_unconfirmed(&mut self, signature: &str, id: &str) -> Result<()> {
        if !Finding::is_id(signature) || self.get(&FINDINGS, signature)?.is_some() {
            return Ok(());
        }
        let listing = self.entry(id)?.analysis;
        let borrowed =
            listing.under_signature(Failure { id: signature.into(), ..listing.failure.clone() }, listing.build());
        let finding = Finding { origin: Origin::Unconfirmed, builds: Vec::new(), ..Finding::of(&borrowed) };
        self.add_duplicate(finding, &borrowed, id)
    }

    fn add_duplicate(&mut self, finding: Finding, analysis: &Analysis, original: &str) -> Result<()> {
        // It is no new sighting, so it must not move the time of the bug's last one.
        let finding = Finding { hits: 0, last_seen: self.finding(original)?.last_seen, ..finding };
        self.save(&finding)?;
        self.save_analysis(&finding, analysis)?;
        self.set_state(&finding.id, State::Duplicate, Some(original.into()))
    }
}
