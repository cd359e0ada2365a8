//! Opens a state: checks that its database is whole and current, and otherwise puts a rebuilt one in its place.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::database::{FOLDER, named, open_sled, sync};
use super::rebuild::{Rebuilt, Records};
use super::reports::SavedReports;
use super::seal::{self, Seal};
use super::{REPORTS, now, write_durably};
use crate::process::DiskFull;

/// Of the records. A later release that changes them must migrate from every earlier number.
pub(super) const FORMAT: u32 = 2;
pub(super) const FORMAT_FILE: &str = "format";
/// A rebuilt database is complete here before it takes the place of the old one.
const REBUILT: &str = "database.rebuilt";

enum Condition {
    Whole(sled::Db, Seal),
    /// Whole as far as can be told, and of format 1.
    Outdated(Records),
    /// With what could still be read.
    Damaged(Records),
}

pub(super) fn format_of(state: &Path) -> Option<u32> {
    fs::read_to_string(state.join(FORMAT_FILE)).ok()?.trim().parse().ok()
}

pub(super) fn open(state: &Path) -> Result<sled::Db> {
    let path = state.join(FOLDER);
    let cannot_open = || format!("cannot open {}", path.display());
    // The number stands outside sled, so that a newer format is refused before sled touches a file.
    let format = format_of(state);
    ensure!(
        format <= Some(FORMAT),
        "{} has format {}, from a newer ciccada; this one reads format {FORMAT}",
        state.display(),
        format.unwrap_or_default()
    );
    // A kill can come between taking the database away and putting another in its place.
    for successor in [state.join(REBUILT), Backup::place_for(&path)] {
        if !path.exists() && successor.exists() {
            fs::rename(successor, &path).with_context(cannot_open)?;
        }
    }
    let witness = Seal::read_witness(state);
    // sled truncates a log that it cannot read, so it gets a look at the files only after they have been copied.
    let backup = path.exists().then(|| Backup::of(&path)).transpose();
    let backup = backup.map_err(|error| DiskFull::or_other(error, state)).with_context(cannot_open)?;
    let condition = if backup.is_some() { inspect(state, witness) } else { Ok(Condition::Damaged(Records::new())) };
    if !matches!(condition, Ok(Condition::Whole(..))) {
        backup.map(Backup::restore).transpose()?;
    }
    match condition.with_context(cannot_open)? {
        Condition::Whole(database, seal) => {
            if witness.is_none() {
                seal.write_witness(state)?;
            }
            if format != Some(FORMAT) {
                write_format(state)?;
            }
            Ok(database)
        }
        Condition::Outdated(records) => replace(state, Rebuilt::new(records, SavedReports::default(), None)?, None),
        Condition::Damaged(records) => repair(state, records, witness, format.is_some()),
    }
}

/// Reads every record, since sled notices damage to one only when it is read.
fn inspect(state: &Path, witness: Option<Seal>) -> Result<Condition> {
    let database = match catch_unwind(|| open_sled(&state.join(FOLDER))) {
        Ok(Ok(database)) => database,
        Ok(Err(sled::Error::Io(error))) if is_machines_fault(&error) => return Err(DiskFull::or_other(error, state)),
        _ => return Ok(Condition::Damaged(Records::new())),
    };
    let (mut counted, mut stored) = (Seal::default(), None);
    let is_readable = scan(&database, |key, value| match key == seal::KEY.as_bytes() {
        true => stored = Some(value.to_vec()),
        false => counted.toggle_record(key, value),
    });
    let seal = stored.as_deref().and_then(|bytes| serde_json::from_slice::<Seal>(bytes).ok());
    let whole = seal.filter(|seal| is_readable && seal.records == counted.records);
    if let (Some(seal), Some(witness)) = (whole, witness)
        && seal.commit >= witness.commit
    {
        return Ok(Condition::Whole(database, seal));
    }
    let mut records = Records::new();
    scan(&database, |key, value| drop(records.insert(String::from_utf8_lossy(key).into_owned(), value.to_vec())));
    // Without a witness, only the reports can tell that the last commits are gone.
    let is_complete = witness.is_none() && is_readable && SavedReports::read(state).are_all_in(&records);
    Ok(match whole {
        Some(seal) if is_complete => Condition::Whole(database, seal),
        _ if is_complete && stored.is_some_and(|bytes| bytes.is_empty()) => Condition::Outdated(records),
        _ => Condition::Damaged(records),
    })
}

/// Whether it came to the end.
fn scan(database: &sled::Db, mut visit: impl FnMut(&[u8], &[u8])) -> bool {
    let all = || database.iter().try_for_each(|record| record.map(|(key, value)| visit(&key, &value)));
    matches!(catch_unwind(AssertUnwindSafe(all)), Ok(Ok(())))
}

/// Such as a lack of permission or of room, where the files may well be whole.
fn is_machines_fault(error: &std::io::Error) -> bool {
    let is_about_content = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput);
    error.raw_os_error().is_some() && !is_about_content || error.to_string().contains("could not acquire lock")
}

/// Also makes the database of a new state, which is one with nothing to bring back.
fn repair(state: &Path, records: Records, witness: Option<Seal>, was_in_use: bool) -> Result<sled::Db> {
    let path = state.join(FOLDER);
    let rebuilt = Rebuilt::new(records, SavedReports::read(state), witness).with_context(|| {
        format!(
            "{} is damaged and was left as it is; `ciccada import {} --state NEW_FOLDER` reads what the reports hold",
            path.display(),
            state.join(REPORTS).display()
        )
    })?;
    let findings = rebuilt.findings;
    let mut names = (now()..).map(|time| state.join(format!("{FOLDER}.damaged-{time}")));
    let kept = names.find(|name| !name.exists()).filter(|_| path.exists());
    let database = replace(state, rebuilt, kept.as_deref())?;
    let outcome = format!("all {findings} findings were restored with their states, with the help of the reports");
    match kept {
        Some(kept) => tracing::warn!("{} was damaged and is kept as {}; {outcome}", path.display(), kept.display()),
        None if was_in_use => tracing::warn!("{} was missing; {outcome}", path.display()),
        None => {}
    }
    Ok(database)
}

/// A kill at any point leaves the old database or the new one.
fn replace(state: &Path, rebuilt: Rebuilt, keep_old_as: Option<&Path>) -> Result<sled::Db> {
    let (path, staged) = (state.join(FOLDER), state.join("database.writing"));
    let swap = || {
        let _ = fs::remove_dir_all(&staged);
        let seal = rebuilt.write(state, &open_sled(&staged).map_err(|error| named(error, state))?)?;
        sync(&staged, SystemTime::UNIX_EPOCH)?;
        write_format(state)?;
        let _ = fs::remove_dir_all(state.join(REBUILT));
        fs::rename(&staged, state.join(REBUILT))?;
        if path.exists() {
            fs::rename(&path, keep_old_as.unwrap_or(&staged))?;
        }
        fs::rename(state.join(REBUILT), &path)?;
        File::open(state)?.sync_all()?;
        seal.write_witness(state)?;
        // The log of format 1 holds the text of every upload that it ever had.
        let _ = fs::remove_dir_all(&staged);
        open_sled(&path).map_err(|error| named(error, state))
    };
    swap().with_context(|| format!("cannot write {}", path.display()))
}

fn write_format(state: &Path) -> Result<()> {
    write_durably(&state.join(FORMAT_FILE), format!("{FORMAT}\n").as_bytes())
}

/// A copy of sled's files while it opens them, removed when dropped.
struct Backup {
    original: PathBuf,
    copy: PathBuf,
}

impl Backup {
    fn place_for(original: &Path) -> PathBuf {
        original.with_extension("opening")
    }

    fn of(original: &Path) -> std::io::Result<Self> {
        let backup = Self { original: original.to_owned(), copy: Self::place_for(original) };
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
