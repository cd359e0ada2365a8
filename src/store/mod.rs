//! Findings, corpus, queue and counters, in sled.

mod access;
mod findings;
mod query;
mod records;
mod table;

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use access::{Access, Listener};
pub use query::{Entry, Filter, Query};
pub use records::*;
pub use table::{Table, Transaction};

/// Of the records. A later release that changes them must migrate from every earlier number.
const FORMAT: u32 = 1;
/// The folder of reports within the state folder.
pub const REPORTS: &str = "reports";
const CACHE_BYTES: u64 = 8 << 20;

pub struct Store {
    database: sled::Db,
    pub folder: PathBuf,
    /// Transactions read and then write, so only one may be open.
    writing: parking_lot::Mutex<()>,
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
        let store = Self {
            database: open_database(folder)?,
            folder: folder.to_owned(),
            writing: Default::default(),
            _lock: lock,
        };
        Ok(Some(store))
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
        folder.join("database").exists()
    }

    pub fn reports(&self) -> PathBuf {
        self.folder.join(REPORTS)
    }

    /// Returns once all that was written is on disk.
    pub fn flush(&self) -> Result<()> {
        self.database.flush().map(drop).context("cannot write the database")
    }
}

fn open_database(folder: &Path) -> Result<sled::Db> {
    let (path, marker) = (folder.join("database"), folder.join("format"));
    let damaged = || {
        let reports = folder.join(REPORTS);
        format!(
            "{} is damaged and was left as it is; rebuild the findings with `ciccada import {} --state NEW_FOLDER`",
            path.display(),
            reports.display()
        )
    };
    // The number stands outside sled, so that a newer format is refused before sled touches a file.
    let format: Option<u32> = marker
        .exists()
        .then(|| anyhow::Ok(fs::read_to_string(&marker)?.trim().parse()?))
        .transpose()
        .with_context(damaged)?;
    if let Some(format) = format {
        ensure!(
            format == FORMAT,
            "{} has format {format}, from a newer ciccada; this one reads format {FORMAT}",
            folder.display()
        );
    }
    let open =
        |path: &Path| sled::Config::new().path(path).cache_capacity(CACHE_BYTES).mode(sled::Mode::LowSpace).open();
    if format.is_none() {
        let database = open(&path).with_context(damaged)?;
        database.insert(table::SEAL, &[])?;
        database.flush()?;
        let mut written = tempfile::NamedTempFile::new_in(folder)?;
        std::io::Write::write_all(&mut written, format!("{FORMAT}\n").as_bytes())?;
        written.as_file().sync_all()?;
        written.persist(marker)?;
        return Ok(database);
    }
    // sled takes a log that it cannot read for an empty one and truncates it, so it gets a look at the
    // files only after they have been set aside.
    let backup = table::Backup::of(&path).with_context(damaged)?;
    match open(&path).ok().filter(|database| database.contains_key(table::SEAL).unwrap_or(false)) {
        Some(database) => Ok(database),
        None => {
            backup.restore()?;
            bail!(damaged())
        }
    }
}
