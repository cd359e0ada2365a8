//! Findings, queue and counters, in sled. The report folders hold the findings a second time, so that damage to
//! either can be repaired from the other.

mod access;
mod builds;
mod database;
mod findings;
mod groups;
mod import;
mod known;
mod opening;
mod query;
mod queue;
mod read_only;
mod rebuild;
mod recognition;
mod records;
mod reports;
mod seal;
mod since;
mod submissions;
mod table;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use crate::process::DiskFull;
use database::{Database, Writer};

pub use access::{Access, Listener};
pub use builds::{BuildRecord, Presence, Recheck};
pub use import::Imported;
pub use known::Known;
pub use query::{ChangedMeanwhile, Entry, Filter, Query};
pub use queue::Queued;
pub use recognition::Recognition;
pub use records::*;
pub use reports::{ReportWriter, Urgency};
pub use since::Since;
pub use submissions::{NO_SUCH_SUBMISSION, SubmissionOutcome, Summary, Upload};
pub use table::{Table, Transaction};

/// The folder of reports within the state folder.
pub const REPORTS: &str = "reports";

pub struct Store {
    database: Database,
    pub folder: PathBuf,
    /// Transactions read and then write, so only one may be open.
    writer: Mutex<Writer>,
    /// Keeps an older version of a report from being written after a newer one.
    writing_reports: Mutex<()>,
    revision: AtomicU64,
    _lock: File,
}

impl Store {
    /// Makes the folder if need be, private to its owner. `None` while another process has it open.
    pub fn try_open(folder: &Path) -> Result<Option<Self>> {
        let cannot_use = || format!("cannot use {} as the state folder", folder.display());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(cannot_use)?;
        let lock = File::create(folder.join("lock")).with_context(cannot_use)?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        fs::set_permissions(folder, PermissionsExt::from_mode(0o700)).with_context(cannot_use)?;
        let (database, writer) = Database::new(folder, opening::open(folder)?);
        let (writing_reports, revision) = Default::default();
        Ok(Some(Self {
            database,
            folder: folder.to_owned(),
            writer: writer.into(),
            writing_reports,
            revision,
            _lock: lock,
        }))
    }

    /// Waits a little for a command that has it open.
    pub fn open(folder: &Path) -> Result<Self> {
        match access::open_unless_served(folder)? {
            Some(store) => Ok(store),
            None => {
                bail!("a campaign or service is already running on {}; give this one another --state", folder.display())
            }
        }
    }

    /// Also if its database is gone, which opening it then repairs.
    pub fn exists(folder: &Path) -> bool {
        [database::FOLDER, opening::FORMAT_FILE].iter().any(|name| folder.join(name).exists())
    }

    /// Whether opening it would change its format.
    pub fn is_outdated(folder: &Path) -> bool {
        opening::format_of(folder).is_some_and(|format| format < opening::FORMAT)
    }

    /// Grows with each change to a finding that is more than a count.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::SeqCst)
    }

    pub fn reports(&self) -> PathBuf {
        self.folder.join(REPORTS)
    }
}

/// The file appears whole or not at all, and is on disk when this returns.
fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write()
        .map_err(|error| DiskFull::or_other(error, folder))
        .with_context(|| format!("cannot write {}", path.display()))
}
