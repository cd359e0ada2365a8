//! What shows that the database is whole.
//!
//! sled takes a log that it cannot read to its end for one that a crash cut short, and goes on without a word. So each
//! commit stores a checksum of all records, and a file beside the database remembers the last commit.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Finding;
use crate::process::DiskFull;

/// Its key in the database. In format 1 the value is empty.
pub(super) const KEY: &str = "seal";
pub(super) const WITNESS_FILE: &str = "last-commit";
/// The file is rewritten in place, which needs no room on the disk, so it always has this length.
const WITNESS_BYTES: usize = 160;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Seal {
    pub commit: u64,
    /// The exclusive or of the checksums of all other records, so that one change updates it.
    pub records: u64,
    /// Likewise, of each finding's id, state and reference: what a repair must bring back.
    pub marks: u64,
}

impl Seal {
    /// Adds a record, or takes it out again.
    pub fn toggle_record(&mut self, key: &[u8], value: &[u8]) {
        self.records ^= xxh3_64_with_seed(value, xxh3_64(key));
    }

    pub fn toggle_mark(&mut self, Finding { id, state, reference, .. }: &Finding) {
        self.marks ^= xxh3_64(format!("{id} {state} {}", reference.as_deref().unwrap_or_default()).as_bytes());
    }

    /// Only after the commit is on disk. If this write is lost, the witness is behind, which does no harm.
    pub fn write_witness(self, state: &Path) -> Result<()> {
        let json = serde_json::to_string(&self)?;
        let line =
            format!("{:width$}\n", format!("{:016x} {json}", xxh3_64(json.as_bytes())), width = WITNESS_BYTES - 1);
        let file = File::options().write(true).create(true).truncate(false).open(state.join(WITNESS_FILE));
        file.and_then(|file| file.write_all_at(line.as_bytes(), 0)).map_err(|error| DiskFull::or_other(error, state))
    }

    /// `None` if the file is missing or damaged.
    pub fn read_witness(state: &Path) -> Option<Self> {
        let text = fs::read_to_string(state.join(WITNESS_FILE)).ok()?;
        let (checksum, json) = text.lines().next()?.trim_end().split_once(' ')?;
        (u64::from_str_radix(checksum, 16) == Ok(xxh3_64(json.as_bytes()))).then(|| serde_json::from_str(json).ok())?
    }
}
