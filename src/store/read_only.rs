//! A state that cannot be written, such as a backup. sled writes as it opens a database, so a copy is opened.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{REPORTS, Store, database, opening, seal};

pub(super) fn is_read_only(state: &Path) -> bool {
    state.exists() && access(state, AccessFlags::W_OK).is_err()
}

/// The folder must outlive the store.
pub(super) fn open_copy(state: &Path) -> Result<(Store, TempDir)> {
    let folder = tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?;
    let copy = || {
        let parts = [database::FOLDER, opening::FORMAT_FILE, seal::WITNESS_FILE].map(|name| state.join(name));
        for entry in parts.iter().filter(|part| part.exists()).flat_map(WalkDir::new) {
            let entry = entry?;
            let copy = folder.path().join(entry.path().strip_prefix(state)?);
            if entry.file_type().is_dir() {
                fs::create_dir(copy)?;
            } else {
                // `fs::copy` would keep the permissions.
                std::io::copy(&mut fs::File::open(entry.path())?, &mut fs::File::create(copy)?)?;
            }
        }
        // A repair reads the reports.
        std::os::unix::fs::symlink(std::path::absolute(state.join(REPORTS))?, folder.path().join(REPORTS))?;
        Store::open(folder.path())
    };
    Ok((copy().with_context(|| format!("cannot read {}", state.display()))?, folder))
}
