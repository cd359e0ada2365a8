//! Findings, queue and counters, in sled.

mod access;
mod database;
mod findings;
mod kinship;
mod query;
mod records;
mod table;

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use database::{Database, Writer};

pub use access::{Access, Listener};
pub use query::{Entry, Filter, Query};
pub use records::*;
pub use table::{Table, Transaction};

/// The folder of reports within the state folder.
pub const REPORTS: &str = "reports";

pub struct Store {
    database: Database,
    pub folder: PathBuf,
    /// Transactions read and then write, so only one may be open.
    writer: parking_lot::Mutex<Writer>,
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
        let (database, writer) = Database::open(folder)?;
        Ok(Some(Self { database, folder: folder.to_owned(), writer: writer.into(), _lock: lock }))
    }

    /// Waits a little for a command that has it open.
    pub fn open(folder: &Path) -> Result<Self> {
        match Access::new(folder)? {
            Access::Direct(store) => Ok(store),
            Access::ThroughOwner(_) => {
                bail!("a campaign or service is already running on {}; give this one another --state", folder.display())
            }
        }
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(database::FOLDER).exists()
    }

    pub fn reports(&self) -> PathBuf {
        self.folder.join(REPORTS)
    }
}
