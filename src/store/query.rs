//! The questions and changes that commands and the API bring, in a form that can cross a socket.

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{FINDINGS, Finding, ONLY, Origin, RULES, SIGNATURES, State, Store};
use crate::toolkit::BuildId;
use crate::triage::{Analysis, Replayed, Validity};
use crate::verdict::{Kind, Stage};

/// A slip of the keyboard must not hide a finding behind whichever id starts with it.
const SHORTEST_ORIGINAL: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub stage: Option<Stage>,
    pub kind: Option<Kind>,
    /// Without one, all but the duplicates.
    pub state: Option<State>,
    /// The version that they were found with, or a build that they were seen in.
    pub toolkit: Option<BuildId>,
    pub input: Option<Validity>,
    /// Words that must all be in the id, the title or the reference. A duplicate is found by its id.
    pub search: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub finding: Finding,
    pub analysis: Analysis,
}

/// With the state and the reference that a finding has now.
#[derive(Debug)]
pub struct ChangedMeanwhile(State, Option<String>);

impl std::fmt::Display for ChangedMeanwhile {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let reference = self.1.as_ref().map(|reference| format!(" ({reference})")).unwrap_or_default();
        write!(out, "nothing was saved, because the finding has meanwhile been marked as {}{reference}", self.0)
    }
}

impl std::error::Error for ChangedMeanwhile {}

/// An id may be shortened to any start that only one finding has.
#[derive(Serialize, Deserialize)]
pub enum Query {
    /// Answered by a list of `Finding`.
    Findings(Filter),
    /// By an `Entry`.
    Entry(String),
    /// By a list of `Finding`: the duplicates of this one, and the others with its signature.
    Related(String),
    /// By a `Recognition`.
    Recognize(Box<Analysis>),
    /// By the `Finding`.
    Mark { id: String, state: State, reference: Option<String> },
    /// By a list of `Imported`. Each inner list has reports from one folder.
    Import(Vec<Vec<Entry>>),
    /// By a map from ids to `Recheck`.
    Recheck(Vec<(String, Replayed)>),
    /// By a list of `Finding`. Without ids, all that are not reduced.
    Requeue(Vec<String>),
    /// By `RuleStatistics`.
    Rules,
}

impl Query {
    pub(super) fn only_reads(&self) -> bool {
        matches!(self, Self::Findings(_) | Self::Entry(_) | Self::Related(_) | Self::Recognize(_) | Self::Rules)
    }
}

impl Store {
    pub fn answer(&self, query: Query) -> Result<Box<RawValue>> {
        Ok(match query {
            Query::Findings(filter) => to_raw_value(&self.findings(&filter)?)?,
            Query::Entry(id) => to_raw_value(&self.entry(&id)?)?,
            Query::Related(id) => to_raw_value(&self.related(&id)?)?,
            Query::Recognize(analysis) => to_raw_value(&self.view().recognize(&analysis)?)?,
            Query::Mark { id, state, reference } => to_raw_value(&self.mark(&id, state, reference)?)?,
            Query::Import(lists) => to_raw_value(&self.change(|changes| changes.import(lists))?)?,
            Query::Recheck(replays) => to_raw_value(&self.change(|changes| changes.recheck(replays))?)?,
            Query::Requeue(ids) => to_raw_value(&self.requeue(&ids)?)?,
            Query::Rules => to_raw_value(&self.get(&RULES, ONLY)?.unwrap_or_default())?,
        })
    }

    /// Those from valid input first, then the oldest.
    pub fn findings(&self, filter: &Filter) -> Result<Vec<Finding>> {
        let mut findings = self.all(&FINDINGS)?;
        let ids: FxHashSet<String> = findings.iter().map(|finding| finding.id.clone()).collect();
        // A duplicate that was imported without its original is all that is known of its bug.
        let is_hidden = |finding: &Finding| {
            finding.state == State::Duplicate && finding.original().is_none_or(|original| ids.contains(original))
        };
        let has_toolkit = |finding: &Finding, name: BuildId| match name.number {
            None => name.version == finding.toolkit,
            Some(_) => finding.builds.iter().any(|record| record.presence.fails() && name.covers(record.build)),
        };
        let search = filter.search.as_deref().unwrap_or_default().trim().to_lowercase();
        let has_words = |finding: &Finding| {
            let text = [&finding.id, &finding.title, finding.reference.as_deref().unwrap_or_default()]
                .join(" ")
                .to_lowercase();
            search.split_whitespace().all(|word| text.contains(word))
        };
        let is_named = |finding: &Finding| search.len() >= SHORTEST_ORIGINAL && finding.id.starts_with(&search);
        findings.retain(|finding| {
            filter.stage.is_none_or(|stage| stage == finding.stage)
                && filter.kind.is_none_or(|kind| kind == finding.kind)
                && filter.toolkit.is_none_or(|name| has_toolkit(finding, name))
                && filter.state.map_or(!is_hidden(finding) || is_named(finding), |state| state == finding.state)
                && filter.input.is_none_or(|input| input == finding.input)
                && (search.is_empty() || has_words(finding))
        });
        findings.sort_by_key(|finding| (finding.input, finding.first_seen));
        Ok(findings)
    }

    fn full_id(&self, start: &str) -> Result<String> {
        let start = start.trim().to_ascii_lowercase();
        ensure!(!start.is_empty(), "the id is empty");
        let mut ids = self.keys(&FINDINGS, &start)?;
        if ids.is_empty() {
            // `check` prints the signature, which is not the id of every finding that has it.
            ids.extend(self.view().under(&SIGNATURES, &start)?.into_values().filter_map(|ids| ids.into_iter().next()));
        }
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => bail!("there is no finding {start}"),
            several => bail!("{} findings start with `{start}`; give more of the id", several.len()),
        }
    }

    pub fn entry(&self, id: &str) -> Result<Entry> {
        self.view().entry(&self.full_id(id)?)
    }

    pub fn related(&self, id: &str) -> Result<Vec<Finding>> {
        let (view, mut related) = (self.view(), Vec::new());
        let own = view.finding(&self.full_id(id)?)?;
        for other in self.all(&FINDINGS)?.into_iter().filter(|other| other.id != own.id) {
            let is_duplicate =
                other.original().is_some() && view.chain(&other.id)?.iter().any(|next| next.id == own.id);
            if is_duplicate || other.signature == own.signature {
                related.push(other);
            }
        }
        Ok(related)
    }

    pub fn mark(&self, id: &str, state: State, reference: Option<String>) -> Result<Finding> {
        self.mark_if_unchanged(id, state, reference, None)
    }

    /// Fails with [`ChangedMeanwhile`] unless `seen` is the finding's `state_changed`, or is none.
    pub fn mark_if_unchanged(
        &self,
        id: &str,
        state: State,
        reference: Option<String>,
        seen: Option<u64>,
    ) -> Result<Finding> {
        let (id, mut reference) = (self.full_id(id)?, reference.filter(|text| !text.trim().is_empty()));
        if state == State::Duplicate {
            let original = reference.filter(|start| start.trim().len() >= SHORTEST_ORIGINAL).with_context(|| {
                format!("a duplicate needs the id of the other finding, or at least its first {SHORTEST_ORIGINAL} characters")
            })?;
            reference = Some(self.full_id(&original)?);
        }
        self.change(|changes| {
            let current = changes.finding(&id)?;
            ensure!(
                seen.is_none_or(|seen| seen == current.state_changed),
                ChangedMeanwhile(current.state, current.reference)
            );
            changes.mark(&id, state, reference)
        })
    }

    pub fn requeue(&self, ids: &[String]) -> Result<Vec<Finding>> {
        let mut chosen: Vec<String> = ids.iter().map(|id| self.full_id(id)).collect::<Result<_>>()?;
        if ids.is_empty() {
            let is_wanted = |finding: &Finding| {
                !finding.is_reduced()
                    && !matches!(finding.state, State::Ignored | State::Known)
                    && finding.origin != Origin::Unconfirmed
            };
            chosen.extend(self.findings(&Filter::default())?.into_iter().filter(is_wanted).map(|finding| finding.id));
        }
        self.change(|changes| chosen.iter().map(|id| changes.requeue(id)).collect())
    }
}
