//! Writing a file whole, and finding a place beside a folder that the user named.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access, geteuid};

use crate::syntax::Source;

pub(super) fn checksum(bytes: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes))
}

pub(super) fn mode_of(file: &Source) -> u32 {
    if file.name.ends_with(".sh") || file.text.starts_with("#!") { 0o755 } else { 0o644 }
}

/// Names that were read from a folder may have come from another machine.
pub(super) fn stays_inside(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// What lies at a path.
pub(super) enum Found {
    Nothing,
    File(Vec<u8>),
    /// A link, a folder or an unreadable file. ciccada writes none of these.
    Other,
}

impl Found {
    pub fn at(path: &Path) -> Self {
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::Nothing,
            Ok(metadata) if metadata.is_file() => fs::read(path).map_or(Self::Other, Self::File),
            _ => Self::Other,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        matches!(self, Self::File(bytes) if bytes == text.as_bytes())
    }
}

/// The file appears whole or not at all. The caller has made sure that whatever it replaces is ciccada's.
pub(super) fn write_whole(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let parent = std::path::absolute(path)?.with_file_name("");
        fs::create_dir_all(&parent)?;
        let mut staged = tempfile::Builder::new()
            .prefix(".ciccada-writing-")
            .permissions(PermissionsExt::from_mode(mode))
            .tempfile_in(parent)?;
        staged.write_all(bytes)?;
        staged.persist(path).map_err(|failed| failed.error)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Moves a file or folder to a place that is free.
pub(super) fn move_path(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.with_file_name(""))
        .and_then(|()| fs::rename(from, to))
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// The places for what must not lie in an output folder: `NAME.private`, `NAME.1` and so on.
#[derive(Clone)]
pub(super) struct Neighbours {
    stem: PathBuf,
}

impl Neighbours {
    pub fn named_after(stem: impl Into<PathBuf>) -> Self {
        Self { stem: stem.into() }
    }

    /// They lie beside `folder`, which must exist. They lie in it, as `ciccada.private` and so on, if the user
    /// works in it, as with `--out .`, or if files cannot be moved to its parent.
    pub fn of(folder: &Path) -> Result<Self> {
        let real = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        let cwd = std::env::current_dir()?;
        let device = |path: &Path| path.metadata().map(|metadata| metadata.dev()).ok();
        let has_room_beside = real
            .parent()
            .is_some_and(|parent| device(parent) == device(&real) && access(parent, AccessFlags::W_OK).is_ok());
        let stem = if has_room_beside && !cwd.starts_with(&real) { real } else { real.join("ciccada") };
        Ok(Self::named_after(stem.strip_prefix(&cwd).unwrap_or(&stem)))
    }

    fn with_suffix(&self, suffix: impl std::fmt::Display) -> PathBuf {
        let mut name = self.stem.clone().into_os_string();
        name.push(format!(".{suffix}"));
        name.into()
    }

    /// Creates `NAME.private`, which only its owner can enter, unless it is there.
    pub fn private(&self) -> Result<PathBuf> {
        self.for_owner_only("private")
    }

    /// The same for `NAME.workarounds`.
    pub fn workarounds(&self) -> Result<PathBuf> {
        self.for_owner_only("workarounds")
    }

    fn for_owner_only(&self, suffix: &str) -> Result<PathBuf> {
        let folder = self.with_suffix(suffix);
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        // In a shared folder such as /tmp, someone else may have made it first.
        let metadata = folder.symlink_metadata()?;
        let is_own = metadata.is_dir() && metadata.uid() == geteuid().as_raw();
        ensure!(is_own, "{} is not a folder of yours; give another folder with --out", folder.display());
        Ok(folder)
    }

    /// Creates the first of `NAME.1`, `NAME.2` and so on that is free, and has no private folder either.
    pub fn numbered(&self) -> Result<PathBuf> {
        let mut number = 0;
        loop {
            number += 1;
            let folder = self.with_suffix(number);
            if self.with_suffix(format!("{number}.private")).exists() {
                continue;
            }
            match fs::create_dir_all(folder.with_file_name("")).and_then(|()| fs::create_dir(&folder)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => {
                    return created.with_context(|| format!("cannot create {}", folder.display())).map(|()| folder);
                }
            }
        }
    }
}

/// Takes files that are in the way, but that may hold a user's work. Its folder is made when the first one comes.
pub(super) struct Backup {
    places: Neighbours,
    folder: Option<PathBuf>,
}

impl Backup {
    pub fn new(places: Neighbours) -> Self {
        Self { places, folder: None }
    }

    pub fn take(&mut self, path: &Path, name: impl AsRef<Path>) -> Result<()> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => {
                let folder = self.places.numbered()?;
                tracing::info!("earlier files that may have been edited are moved to {}", folder.display());
                self.folder.insert(folder)
            }
        };
        move_path(path, &folder.join(name))
    }
}
