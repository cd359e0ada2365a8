//! sled, made durable, and opened again after a failed write.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use parking_lot::RwLock;
use walkdir::WalkDir;

use crate::process::{DiskFull, check_room};

const CACHE_BYTES: u64 = 8 << 20;
pub(super) const FOLDER: &str = "database";

pub(super) struct Database {
    state: PathBuf,
    /// Empty only between a failed write and the next opening.
    open: RwLock<Option<sled::Db>>,
}

/// What the one writer knows.
pub(super) struct Writer {
    /// sled refuses every write after one has failed.
    has_failed: bool,
    synced_at: SystemTime,
}

impl Database {
    pub fn new(state: &Path, open: sled::Db) -> (Self, Writer) {
        let database = Self { state: state.to_owned(), open: RwLock::new(Some(open)) };
        (database, Writer { has_failed: false, synced_at: SystemTime::now() })
    }

    pub fn read<R>(&self, read: impl FnOnce(&sled::Db) -> Result<R>) -> Result<R> {
        read(self.open.read().as_ref().ok_or_else(|| DiskFull(self.state.clone()))?)
    }

    /// After a failed write, the changes that were not durable yet are gone, as after a kill.
    pub fn make_writable(&self, writer: &mut Writer) -> Result<()> {
        check_room(&self.state)?;
        if writer.has_failed {
            let mut slot = self.open.write();
            *slot = None;
            *slot = Some(super::opening::open(&self.state)?);
            writer.has_failed = false;
        }
        Ok(())
    }

    pub fn write(&self, writer: &mut Writer, batch: sled::Batch, is_durable: bool) -> Result<()> {
        const COARSEST_CLOCK: Duration = Duration::from_secs(2);
        let written = self.read(|database| {
            let applied = database.apply_batch(batch).and_then(|()| if is_durable { database.flush() } else { Ok(0) });
            applied.map_err(|error| named(error, &self.state))
        });
        writer.has_failed = written.is_err();
        written.context("cannot write the database")?;
        if is_durable {
            let started = SystemTime::now();
            sync(&self.state.join(FOLDER), writer.synced_at - COARSEST_CLOCK)?;
            writer.synced_at = started;
        }
        Ok(())
    }
}

/// sled's flush leaves out the files that hold large records, and the length of its own.
pub(super) fn sync(folder: &Path, changed_since: SystemTime) -> Result<()> {
    for entry in WalkDir::new(folder).into_iter().flatten() {
        // A file that cannot be opened is one that sled has just discarded.
        if entry.metadata().is_ok_and(|found| found.modified().is_ok_and(|time| time >= changed_since))
            && let Ok(file) = File::open(entry.path())
        {
            file.sync_all().map_err(|error| DiskFull::or_other(error, folder))?;
        }
    }
    Ok(())
}

pub(super) fn named(error: sled::Error, state: &Path) -> anyhow::Error {
    if let sled::Error::Io(error) = error { DiskFull::or_other(error, state) } else { error.into() }
}

/// sled's background threads hold the lock on its file for a moment after it is dropped.
pub(super) fn open_sled(folder: &Path) -> sled::Result<sled::Db> {
    const PATIENCE: Duration = Duration::from_secs(10);
    let started = Instant::now();
    loop {
        match sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).mode(sled::Mode::LowSpace).open() {
            Err(error) if error.to_string().contains("could not acquire lock") && started.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(5))
            }
            opened => return opened,
        }
    }
}
