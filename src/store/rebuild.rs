//! Makes a database of the current format from the records of an older or damaged one, and from the reports.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::named;
use super::reports::SavedReports;
use super::seal::{self, Seal};
use super::submissions::Submissions;
use super::table::decode;
use super::*;
use crate::nvcc::Case;
use crate::toolkit::BuildId;

/// As sled holds them.
pub(super) type Records = BTreeMap<String, Vec<u8>>;

/// Format 1: from a signature without a case of its own to its finding.
const ALIASES: Table<String> = Table::new("alias");
/// Format 1 kept these in the database.
const SUBMISSIONS: Table<StoredSubmission> = Table::new("submission");
const UPLOADS: Table<Case> = Table::new("upload");

#[derive(Deserialize)]
struct StoredSubmission {
    toolkit: BuildId,
    received: u64,
    outcome: Option<SubmissionOutcome>,
}

/// A database that is not written yet.
pub(super) struct Rebuilt {
    changes: Transaction<'static>,
    old: Records,
    pub findings: usize,
}

fn read<T: DeserializeOwned>(records: &Records, table: &Table<T>) -> Result<BTreeMap<String, T>> {
    let prefix = table.key("");
    let own = records.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?, value)));
    own.map(|(key, value)| Ok((key.to_owned(), decode(value)?))).collect()
}

impl Rebuilt {
    /// Fails unless every finding and every mark is there again.
    pub fn new(old: Records, reports: SavedReports, witness: Option<Seal>) -> Result<Self> {
        let last: Seal = old.get(seal::KEY).and_then(|bytes| decode(bytes).ok()).unwrap_or_default();
        let commit = witness.map_or(last.commit, |witness| witness.commit.max(last.commit));
        let mut rebuilt = Self { changes: Transaction::on(None, Seal { commit, ..Seal::default() }), old, findings: 0 };
        rebuilt.copy(&INPUTS)?;
        rebuilt.copy(&INPUT_TRIGGERS)?;
        rebuilt.copy(&WAITING)?;
        rebuilt.copy(&OPEN_BATCHES)?;
        rebuilt.copy(&STARTS)?;
        rebuilt.copy(&COUNTERS)?;
        rebuilt.copy(&RULES)?;
        rebuilt.copy(&HISTORY)?;
        rebuilt.restore_findings(reports)?;
        // A kill can come between a commit and its witness, and then the database knows better.
        let marks = rebuilt.changes.seal.marks;
        ensure!(
            witness.is_none_or(|witness| marks == witness.marks || last.commit > witness.commit && marks == last.marks),
            "some findings or marks are neither in what is left of the database nor in the reports"
        );
        Ok(rebuilt)
    }

    fn copy<T: Serialize + DeserializeOwned>(&mut self, table: &Table<T>) -> Result<()> {
        read(&self.old, table)?.iter().try_for_each(|(key, value)| self.changes.put(table, key, value))
    }

    fn restore_findings(&mut self, reports: SavedReports) -> Result<()> {
        let (changes, mut analyses) = (&mut self.changes, read(&self.old, &ANALYSES)?);
        let stored = read(&self.old, &FINDINGS)?;
        let salvaged = stored
            .iter()
            .filter_map(|(id, finding)| Some(Entry { finding: finding.clone(), analysis: analyses.remove(id)? }));
        let mut entries = BTreeMap::new();
        for entry in salvaged.chain(reports.entries).map(Entry::into_current_format) {
            let merged = match entries.remove(&entry.finding.id) {
                Some(earlier) => Entry::merged(earlier, entry),
                None => entry,
            };
            entries.insert(merged.finding.id.clone(), merged);
        }
        let lost = reports.ids.iter().chain(stored.keys()).filter(|id| !entries.contains_key(*id)).unique().join(", ");
        ensure!(lost.is_empty(), "neither the database nor a report that can be read has the findings {lost}");
        for entry in entries.values() {
            changes.save(&entry.finding)?;
            changes.save_analysis(&entry.finding, &entry.analysis)?;
        }
        for Entry { finding, .. } in entries.values() {
            changes.end_cycle_at(&finding.id)?;
            changes.enqueue_if_unreduced(&finding.id)?;
            // Such as a reduced one that has a better input by now.
            if self.old.contains_key(&QUEUE.key(&finding.id)) {
                changes.put(&QUEUE, &finding.id, &Queued::default())?;
            }
        }
        // Format 1 joined a signature to a finding on the finding's word. Each becomes a duplicate that can be parted.
        let listed = entries
            .values()
            .filter(|entry| entry.finding.state_changed == 0)
            .flat_map(|entry| entry.analysis.aliases.iter().map(|alias| (alias.clone(), entry.finding.id.clone())));
        for (alias, id) in read(&self.old, &ALIASES)?.into_iter().chain(listed) {
            if entries.contains_key(&id) && changes.with_signature(&alias)?.is_empty() {
                changes.add_unconfirmed(&alias, &id)?;
            }
        }
        self.findings = entries.len();
        Ok(())
    }

    /// Into an empty database. Submissions of format 1 move into files.
    pub fn write(mut self, state: &Path, database: &sled::Db) -> Result<Seal> {
        let (files, mut uploads) = (Submissions::of(state), read(&self.old, &UPLOADS)?);
        for (id, StoredSubmission { toolkit, received, outcome }) in read(&self.old, &SUBMISSIONS)? {
            if let Some(outcome) = outcome {
                files.save_outcome(&id, &outcome, received)?;
            } else if let Some(case) = uploads.remove(&id) {
                files.save_upload(&id, &Upload { toolkit, baseline: None, case })?;
                self.changes.put(&WAITING, &id, &toolkit)?;
            }
        }
        let (batch, seal) = self.changes.into_batch()?;
        database.apply_batch(batch).and_then(|()| database.flush()).map_err(|error| named(error, state))?;
        Ok(seal)
    }
}
