//! The questions and changes that commands and the API bring, in a form that can cross a socket.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{ANALYSES, FINDINGS, Finding, ONLY, QUEUE, RULES, State, Store};
use crate::compile::{Kind, Stage};
use crate::toolkit::Version;
use crate::triage::Analysis;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub stage: Option<Stage>,
    pub kind: Option<Kind>,
    /// Without one, every state but `duplicate`.
    pub state: Option<State>,
    pub toolkit: Option<Version>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub finding: Finding,
    pub analysis: Analysis,
}

/// An id may be shortened to any start that only one finding has.
#[derive(Serialize, Deserialize)]
pub enum Query {
    /// Answered by a list of `Finding`.
    Findings(Filter),
    /// By an `Entry`.
    Entry(String),
    /// By the `Finding`.
    Mark { id: String, state: State, reference: Option<String> },
    /// By whether it was new.
    Import(Box<Entry>),
    /// By `RuleStatistics`.
    Rules,
}

impl Store {
    pub fn answer(&self, query: Query) -> Result<Box<RawValue>> {
        Ok(match query {
            Query::Findings(filter) => to_raw_value(&self.findings(&filter)?)?,
            Query::Entry(id) => to_raw_value(&self.entry(&id)?)?,
            Query::Mark { id, state, reference } => to_raw_value(&self.mark(&id, state, reference)?)?,
            Query::Import(entry) => to_raw_value(&self.import(*entry)?)?,
            Query::Rules => to_raw_value(&self.get(&RULES, ONLY)?.unwrap_or_default())?,
        })
    }

    /// Those from valid input first, then the oldest.
    pub fn findings(&self, filter: &Filter) -> Result<Vec<Finding>> {
        let mut findings = self.all(&FINDINGS)?;
        findings.retain(|finding| {
            filter.stage.is_none_or(|stage| stage == finding.stage)
                && filter.kind.is_none_or(|kind| kind == finding.kind)
                && filter.toolkit.is_none_or(|toolkit| toolkit == finding.toolkit)
                && filter.state.map_or(finding.state != State::Duplicate, |state| state == finding.state)
        });
        findings.sort_by_key(|finding| (finding.input, finding.first_seen));
        Ok(findings)
    }

    fn full_id(&self, start: &str) -> Result<String> {
        match &self.keys(&FINDINGS, start)?[..] {
            [id] => Ok(id.clone()),
            [] => bail!("there is no finding {start}"),
            several => bail!("{} findings start with `{start}`; give more of the id", several.len()),
        }
    }

    pub fn entry(&self, id: &str) -> Result<Entry> {
        let id = self.full_id(id)?;
        let (finding, analysis) = self
            .get(&FINDINGS, &id)?
            .zip(self.get(&ANALYSES, &id)?)
            .with_context(|| format!("there is no finding {id}"))?;
        Ok(Entry { finding, analysis })
    }

    pub fn mark(&self, id: &str, state: State, reference: Option<String>) -> Result<Finding> {
        let id = self.full_id(id)?;
        let reference = if state == State::Duplicate {
            reference.map(|original| self.full_id(&original)).transpose()?
        } else {
            reference
        };
        ensure!(reference.as_ref() != Some(&id), "a finding cannot be a duplicate of itself");
        self.change(|changes| changes.mark(&id, state, reference))
    }

    /// A finding that is already here keeps its count and state, and takes only a better report.
    fn import(&self, Entry { finding, analysis }: Entry) -> Result<bool> {
        ensure!(
            finding.id.len() == 12 && finding.id.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "`{}` is not the id of a finding",
            finding.id
        );
        ensure!(finding.id == analysis.failure.id, "the report's id and its failure's differ");
        self.change(|changes| {
            let Some(known) = changes.get(&FINDINGS, &finding.id)? else {
                if changes.add_finding(&analysis, finding.hits)?.is_none() {
                    return Ok(false);
                }
                changes.update(&FINDINGS, &finding.id, |stored| {
                    (stored.first_seen, stored.last_seen) = (finding.first_seen, finding.last_seen)
                })?;
                if finding.state != State::New {
                    changes.mark(&finding.id, finding.state, finding.reference.clone())?;
                }
                return Ok(true);
            };
            if known.tokens.is_none() && analysis.is_minimized {
                changes.remove(&QUEUE, &known.id);
                changes.set_analysis(&known.id, &analysis)?;
            }
            Ok(false)
        })
    }
}
