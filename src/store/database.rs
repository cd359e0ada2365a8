//! sled, opened without harm to damaged files, made durable, and opened again after a failed write.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::RwLock;
use walkdir::WalkDir;

use super::REPORTS;
use crate::compile::{DiskFull, check_room};

/// Of the records. A later release that changes them must migrate from every earlier number.
const FORMAT: u32 = 1;
const CACHE_BYTES: u64 = 8 << 20;
/// Present from the start, so a database without it has lost its content.
const SEAL: &str = "seal";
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
    pub fn open(state: &Path) -> Result<(Self, Writer)> {
        let database = Self { state: state.to_owned(), open: RwLock::new(Some(open(state)?)) };
        Ok((database, Writer { has_failed: false, synced_at: SystemTime::now() }))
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
            *slot = Some(open(&self.state)?);
            writer.has_failed = false;
        }
        Ok(())
    }

    pub fn write(&self, writer: &mut Writer, batch: sled::Batch, is_durable: bool) -> Result<()> {
        let written = self.read(|database| {
            let applied = database.apply_batch(batch).and_then(|()| if is_durable { database.flush() } else { Ok(0) });
            applied.map_err(|error| named(error, &self.state))
        });
        writer.has_failed = written.is_err();
        written.context("cannot write the database")?;
        if is_durable { self.sync(writer) } else { Ok(()) }
    }

    /// sled's flush leaves out the files that hold large records, and the length of its own.
    fn sync(&self, writer: &mut Writer) -> Result<()> {
        const COARSEST_CLOCK: Duration = Duration::from_secs(2);
        let (since, started) = (writer.synced_at - COARSEST_CLOCK, SystemTime::now());
        for entry in WalkDir::new(self.state.join(FOLDER)).into_iter().flatten() {
            // A file that cannot be opened is one that sled has just discarded.
            if entry.metadata().is_ok_and(|found| found.modified().is_ok_and(|time| time >= since))
                && let Ok(file) = File::open(entry.path())
            {
                file.sync_all().map_err(|error| DiskFull::or_other(error, &self.state))?;
            }
        }
        writer.synced_at = started;
        Ok(())
    }
}

fn named(error: sled::Error, state: &Path) -> anyhow::Error {
    if let sled::Error::Io(error) = error { DiskFull::or_other(error, state) } else { error.into() }
}

fn open(state: &Path) -> Result<sled::Db> {
    let (path, marker) = (state.join(FOLDER), state.join("format"));
    let damaged = || {
        format!(
            "{} is damaged and was left as it is; rebuild the findings with `ciccada import {} --state NEW_FOLDER`",
            path.display(),
            state.join(REPORTS).display()
        )
    };
    let cannot_open = || format!("cannot open {}", path.display());
    let open = || sled::Config::new().path(&path).cache_capacity(CACHE_BYTES).mode(sled::Mode::LowSpace).open();
    if !marker.exists() {
        let database = open().map_err(|error| named(error, state)).with_context(cannot_open)?;
        database.insert(SEAL, &[])?;
        database.flush()?;
        let mut written = tempfile::NamedTempFile::new_in(state)?;
        std::io::Write::write_all(&mut written, format!("{FORMAT}\n").as_bytes())?;
        written.as_file().sync_all()?;
        written.persist(marker)?;
        return Ok(database);
    }
    // The number stands outside sled, so that a newer format is refused before sled touches a file.
    let format: u32 = fs::read_to_string(&marker).with_context(cannot_open)?.trim().parse().with_context(damaged)?;
    ensure!(
        format == FORMAT,
        "{} has format {format}, from a newer ciccada; this one reads format {FORMAT}",
        state.display()
    );
    ensure!(path.exists(), damaged());
    // sled takes a log that it cannot read for an empty one and truncates it, so it gets a look at the
    // files only after they have been set aside.
    let backup = Backup::of(&path).map_err(|error| DiskFull::or_other(error, state)).with_context(cannot_open)?;
    let failure = match open() {
        Ok(database) if database.contains_key(SEAL).unwrap_or(false) => return Ok(database),
        opened => opened.err(),
    };
    backup.restore()?;
    match failure {
        Some(sled::Error::Io(error)) if !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) => {
            Err(DiskFull::or_other(error, state).context(cannot_open()))
        }
        _ => bail!(damaged()),
    }
}

/// A copy of sled's files while it opens them, removed when dropped.
struct Backup {
    original: PathBuf,
    copy: PathBuf,
}

impl Backup {
    fn of(original: &Path) -> std::io::Result<Self> {
        let backup = Self { original: original.to_owned(), copy: original.with_extension("opening") };
        let _ = fs::remove_dir_all(&backup.copy);
        for entry in WalkDir::new(original) {
            let entry = entry?;
            let copy = backup.copy.join(entry.path().strip_prefix(original).unwrap_or(entry.path()));
            match (entry.file_type().is_dir(), entry.depth()) {
                (true, _) => fs::create_dir(copy)?,
                (false, 1) => drop(fs::copy(entry.path(), copy)?),
                // sled deletes the files of large records, but never changes them.
                (false, _) => fs::hard_link(entry.path(), copy)?,
            }
        }
        Ok(backup)
    }

    fn restore(self) -> Result<()> {
        fs::remove_dir_all(&self.original)?;
        Ok(fs::rename(&self.copy, &self.original)?)
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.copy);
    }
}
