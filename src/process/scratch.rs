//! Folders for runs, on tmpfs where there is one. Those that a killed ciccada left are swept by the next.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, Result};
use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use crate::syntax::Source;

const PREFIX: &str = "ciccada-run-";
/// Holds what a failed tool read, which nvcc deletes as it exits.
const KEPT: &str = "kept";
/// With less free than this, a tool's failure may be the disk's.
const LOW_SPACE: u64 = 4 << 20;

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    const ROOMY: u64 = 2 << 30;
    let suits = |folder: &Path| {
        let runs_programs = statvfs(folder).is_ok_and(|disk| !disk.flags().contains(FsFlags::ST_NOEXEC));
        runs_programs && free_bytes(folder) > ROOMY && tempfile::tempfile_in(folder).is_ok()
    };
    let shared_memory = Some(PathBuf::from("/dev/shm")).filter(|folder| suits(folder));
    let chosen = std::env::var_os("CICCADA_SCRATCH").and_then(|folder| std::path::absolute(folder).ok());
    let root = chosen.or(shared_memory).unwrap_or_else(std::env::temp_dir);
    sweep(&root);
    root
});

/// A private folder that is removed when dropped, and locked until then.
pub struct Workspace {
    folder: TempDir,
    _lock: File,
}

impl Workspace {
    pub fn new() -> Result<Self> {
        loop {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&*ROOT);
            let folder = folder
                .map_err(name_full_disk)
                .with_context(|| format!("cannot make a folder in {}", ROOT.display()))?;
            // Another ciccada's sweep can take the folder before it is locked.
            if let Ok(lock) = File::open(folder.path())
                && lock.try_lock().is_ok()
                && folder.path().exists()
            {
                return Ok(Self { folder, _lock: lock });
            }
        }
    }

    /// Whether new ones would have any.
    pub fn check_room() -> Result<(), DiskFull> {
        check_room(&ROOT)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path().join(name);
        if let Some(parent) = path.parent().filter(|_| name.contains('/')) {
            fs::create_dir_all(parent).map_err(name_full_disk)?;
        }
        fs::write(path, bytes).map_err(name_full_disk)
    }

    pub fn write_all(&self, sources: &[Source]) -> Result<()> {
        sources.iter().try_for_each(|source| self.write(&source.name, &source.text))
    }

    pub fn clear(&self) -> Result<()> {
        for entry in fs::read_dir(self.path())? {
            let path = entry?.path();
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))?;
        }
        Ok(())
    }
}

fn sweep(root: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        let is_own_folder =
            entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw());
        is_own_folder && entry.file_name().to_string_lossy().starts_with(PREFIX)
    };
    for entry in fs::read_dir(root).into_iter().flatten().flatten().filter(is_ours) {
        if let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub(crate) fn keep_intermediates(folder: &Path) {
    let is_wanted = |path: &PathBuf| {
        path.extension().is_some_and(|extension| ["ii", "ptx", "c", "cpp"].iter().any(|kept| extension == *kept))
    };
    let _ = fs::create_dir(folder.join(KEPT));
    for path in files_in(folder).filter(is_wanted) {
        let _ = fs::hard_link(&path, folder.join(KEPT).join(path.file_name().unwrap_or_default()));
    }
}

/// The intermediate files of a run whose names end so, newest first.
pub fn intermediates(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let all = files_in(folder).chain(files_in(&folder.join(KEPT)));
    let mut found: Vec<PathBuf> = all.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    found.sort_by_cached_key(|path| {
        path.metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|time| time.elapsed().ok())
            .unwrap_or(Duration::ZERO)
    });
    found
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn free_bytes(folder: &Path) -> u64 {
    statvfs(folder).map_or(0, |disk| disk.blocks_available().saturating_mul(disk.fragment_size()))
}

/// Fails where a write may fail, or may have failed, for lack of room.
pub fn check_room(folder: &Path) -> Result<(), DiskFull> {
    if free_bytes(folder) < LOW_SPACE { Err(DiskFull(folder.to_owned())) } else { Ok(()) }
}

/// With a folder on that disk.
#[derive(Debug)]
pub struct DiskFull(pub PathBuf);

impl DiskFull {
    /// The error of a write to `folder`, as a `DiskFull` if it is one.
    pub fn or_other(error: io::Error, folder: &Path) -> anyhow::Error {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self(folder.to_owned()).into(),
            _ => error.into(),
        }
    }

    pub(crate) fn of_scratch() -> Self {
        Self(ROOT.clone())
    }
}

impl fmt::Display for DiskFull {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let hint = if self.0 == *ROOT { ", or set CICCADA_SCRATCH to another folder" } else { "" };
        write!(out, "the disk that holds {} is full; free some space{hint}", self.0.display())
    }
}

impl std::error::Error for DiskFull {}

fn name_full_disk(error: io::Error) -> anyhow::Error {
    DiskFull::or_other(error, &ROOT)
}
