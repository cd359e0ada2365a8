//! Keeps the state's report folders current, and reads them back. They are the second copy of every finding.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::rebuild::Records;
use super::table::decode;
use super::{Entry, FINDINGS, Finding, REPORTS, State, Store, Table, Transaction};
use crate::nvcc::read_text;
use crate::triage::Analysis;

/// The findings whose reports are behind. A kill before they are written leaves them listed.
const OUTDATED: Table<Outdated> = Table::new("outdated");

/// Writes a finding's report into a state folder.
pub type ReportWriter = fn(&Entry, &Path) -> Result<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Urgency {
    /// Only hits and the time of the last one have changed.
    Counts,
    Now,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Outdated {
    urgency: Urgency,
    commit: u64,
}

impl Transaction<'_> {
    pub(super) fn note_outdated_report(&mut self, id: &str, urgency: Urgency) -> Result<()> {
        self.revises_findings |= urgency == Urgency::Now;
        let urgency = self.get(&OUTDATED, id)?.map_or(urgency, |earlier| earlier.urgency.max(urgency));
        self.put(&OUTDATED, id, &Outdated { urgency, commit: self.seal.commit })
    }
}

impl Store {
    /// Writes the reports that are behind by at least this much. One that cannot be written is tried again next time.
    pub fn update_reports(&self, least: Urgency, write: ReportWriter) {
        let _only_writer = self.writing_reports.lock();
        let update = || {
            let mut due = self.view().under(&OUTDATED, "")?;
            due.retain(|id, outdated| {
                let written = || self.view().entry(id).and_then(|entry| write(&entry, &self.folder));
                outdated.urgency >= least
                    && written()
                        .inspect_err(|error| tracing::warn!("the report on {id} is not written: {error:#}"))
                        .is_ok()
            });
            if due.is_empty() {
                return Ok(());
            }
            self.change(|changes| {
                changes.may_be_lost();
                for (id, written) in due {
                    if changes.get(&OUTDATED, &id)? == Some(written) {
                        changes.remove(&OUTDATED, &id);
                    }
                }
                Ok(())
            })
        };
        update().unwrap_or_else(|error| tracing::debug!("some reports will be written again: {error:#}"));
    }

    /// Has every report that is missing or damaged written again by the next update.
    pub fn check_reports(&self) -> Result<()> {
        let mut findings = self.all(&FINDINGS)?;
        findings.retain(|finding| {
            !Entry::read(&self.reports().join(finding.name())).is_ok_and(|saved| saved.finding == *finding)
        });
        self.change(|changes| {
            findings.iter().try_for_each(|stale| changes.note_outdated_report(&stale.id, Urgency::Now))
        })
    }
}

impl Entry {
    /// From the `report.json` in a report's folder.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Saved {
            #[serde(flatten)]
            finding: Finding,
            analysis: Analysis,
        }
        let path = folder.join("report.json");
        let Saved { mut finding, analysis } =
            serde_json::from_str(&read_text(&path)?).with_context(|| format!("{} is not a report", path.display()))?;
        // It becomes the name of a folder.
        ensure!(Finding::is_id(&finding.id), "{} is not a report: its id is not 12 hexadecimal digits", path.display());
        // A report gives the size of an unreduced case too.
        finding.tokens = finding.tokens.filter(|_| analysis.is_minimized);
        Ok(Self { finding, analysis })
    }
}

/// What the report folders of a state hold.
#[derive(Default)]
pub(super) struct SavedReports {
    /// From the folders' names, so also of those that cannot be read.
    pub ids: Vec<String>,
    pub entries: Vec<Entry>,
}

impl SavedReports {
    pub fn read(state: &Path) -> Self {
        let mut saved = Self::default();
        for folder in std::fs::read_dir(state.join(REPORTS)).into_iter().flatten().flatten() {
            let name = folder.file_name().to_string_lossy().into_owned();
            let Some(id) = name.rsplit('-').next().filter(|id| Finding::is_id(id)) else { continue };
            saved.ids.push(id.into());
            saved.entries.extend(Entry::read(&folder.path()).ok().filter(|entry| entry.finding.name() == name));
        }
        saved
    }

    /// A report is written after its commit, so none can know more than a whole database.
    pub fn are_all_in(&self, records: &Records) -> bool {
        let stored = |id: &str| decode::<Finding>(records.get(&FINDINGS.key(id))?).ok();
        let has_its_mark = |Entry { finding: saved, .. }: &Entry| {
            stored(&saved.id).is_some_and(|stored| match saved.state_changed {
                0 => saved.state == State::New || stored.state_changed > 0 || stored.mark() == saved.mark(),
                time => stored.state_changed >= time,
            })
        };
        self.ids.iter().all(|id| stored(id).is_some()) && self.entries.iter().all(has_its_mark)
    }
}
