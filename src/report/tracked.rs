//! A folder in which ciccada replaces or removes only the files that it wrote, and only while they are unchanged.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::BufReader;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::disk::{Found, checksum, mode_of, move_path, stays_inside, write_whole};
use crate::syntax::Source;

/// It is also the folder's lock, and so is rewritten in place.
pub(super) const MANIFEST: &str = ".ciccada-manifest";

#[derive(Clone, Default, Serialize, Deserialize)]
struct Manifest {
    /// The fingerprint of the input that the files were made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    input: Option<u64>,
    /// The checksum of each file. It has two while it is being replaced, so that a kill changes no file's owner.
    files: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Copy)]
pub(super) enum IfInUse {
    Wait,
    Refuse,
}

/// Locked for as long as it is open.
pub(super) struct TrackedFolder {
    path: PathBuf,
    manifest_file: File,
    manifest: Manifest,
    /// Whether the folder itself goes if it is empty in the end.
    is_disposable: bool,
}

impl TrackedFolder {
    pub fn open(path: &Path, if_in_use: IfInUse) -> Result<Self> {
        let is_disposable = !path.exists();
        loop {
            let mut options = File::options();
            options.read(true).write(true).create(true).custom_flags(libc::O_NOFOLLOW);
            let file = fs::create_dir_all(path)
                .and_then(|()| options.open(path.join(MANIFEST)))
                .with_context(|| format!("cannot write into {}", path.display()))?;
            // Some cluster file systems have no locks. The checksums still guard every file there.
            match (file.try_lock(), if_in_use) {
                (Err(TryLockError::WouldBlock), IfInUse::Wait) => file.lock()?,
                (Err(TryLockError::WouldBlock), IfInUse::Refuse) => {
                    bail!("{} is in use by another ciccada; give another folder with --out", path.display())
                }
                _ => {}
            }
            // The last holder removes a manifest that lists nothing.
            if file.metadata()?.nlink() > 0 {
                // Only the first value counts: a kill can leave the end of a longer one behind it.
                let mut reader = serde_json::Deserializer::from_reader(BufReader::new(&file));
                let mut manifest = Manifest::deserialize(&mut reader).unwrap_or_default();
                manifest.files.retain(|name, _| stays_inside(name) && path.join(name).symlink_metadata().is_ok());
                return Ok(Self { path: path.to_owned(), manifest_file: file, manifest, is_disposable });
            }
        }
    }

    pub fn disposable(mut self) -> Self {
        self.is_disposable = true;
        self
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files that ciccada wrote here, changed since or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.manifest.files.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.manifest.files.contains_key(name)
    }

    pub fn holds_other_than(&self, input: u64) -> bool {
        !self.manifest.files.is_empty() && self.manifest.input != Some(input)
    }

    /// What the files that are written from now on are made from.
    pub fn set_input(&mut self, input: u64) {
        self.manifest.input = Some(input);
    }

    /// Whether nothing would be lost if the file were replaced or removed.
    pub fn is_replaceable(&self, name: &str) -> bool {
        match (Found::at(&self.path.join(name)), self.manifest.files.get(name)) {
            (Found::Nothing, _) => true,
            // A power cut can leave a file empty.
            (Found::File(bytes), Some(checksums)) => bytes.is_empty() || checksums.contains(&checksum(&bytes)),
            _ => false,
        }
    }

    /// The names under which these files would replace something of the user's.
    pub fn in_the_way_of<'a>(&self, files: &'a [Source]) -> Vec<&'a str> {
        let is_in_the_way =
            |file: &&Source| !self.is_replaceable(&file.name) && !Found::at(&self.path.join(&file.name)).is(&file.text);
        files.iter().filter(is_in_the_way).map(|file| file.name.as_str()).unique().collect()
    }

    /// Why a file is not replaceable.
    pub fn objection(&self, name: &str) -> String {
        let reason = if self.has(name) { "has been changed since ciccada wrote it" } else { "is not from ciccada" };
        format!("{} {reason}", self.path.join(name).display())
    }

    /// Writes `files`, and removes the earlier ones that `is_outdated` names. If anything of the user's is in the
    /// way, nothing is written. A user's file that has the wanted text already stays theirs.
    pub fn replace(&mut self, files: &[Source], is_outdated: impl Fn(&str) -> bool) -> Result<()> {
        if let Some(name) = self.in_the_way_of(files).first() {
            bail!(self.objection(name));
        }
        let own = files.iter().filter(|file| self.is_replaceable(&file.name)).collect_vec();
        for file in &own {
            self.manifest.files.entry(file.name.clone()).or_default().push(checksum(file.text.as_bytes()));
        }
        self.save()?;
        for file in own {
            let path = self.path.join(&file.name);
            if !Found::at(&path).is(&file.text) {
                write_whole(&path, file.text.as_bytes(), mode_of(file))?;
            }
            self.manifest.files.insert(file.name.clone(), vec![checksum(file.text.as_bytes())]);
        }
        let is_spare = |name: &&str| is_outdated(name) && !files.iter().any(|file| file.name == *name);
        for name in self.names().filter(is_spare).map(String::from).collect_vec() {
            if self.is_replaceable(&name) {
                let _ = fs::remove_file(self.path.join(&name));
                self.forget(&name);
            }
        }
        self.save()
    }

    /// Moves all that ciccada wrote here into a new folder.
    pub fn move_to(&mut self, folder: &Path) -> Result<()> {
        let mut target = Self::open(folder, IfInUse::Refuse)?;
        target.manifest = self.manifest.clone();
        target.save()?;
        for name in target.names() {
            move_path(&self.path.join(name), &folder.join(name))?;
            self.forget(name);
        }
        self.save()
    }

    /// For a file that is gone. The subfolders that this leaves empty go too.
    fn forget(&mut self, name: &str) {
        self.manifest.files.remove(name);
        for folder in Path::new(name).ancestors().skip(1).filter(|folder| folder.file_name().is_some()) {
            let _ = fs::remove_dir(self.path.join(folder));
        }
    }

    fn save(&self) -> Result<()> {
        let text = serde_json::to_string_pretty(&self.manifest)? + "\n";
        self.manifest_file
            .write_all_at(text.as_bytes(), 0)
            .and_then(|()| self.manifest_file.set_len(text.len() as u64))
            .with_context(|| format!("cannot write {}", self.path.join(MANIFEST).display()))
    }
}

impl Drop for TrackedFolder {
    fn drop(&mut self) {
        if self.manifest.files.is_empty() {
            let _ = fs::remove_file(self.path.join(MANIFEST));
            if self.is_disposable {
                let _ = fs::remove_dir(&self.path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
        let files = files.iter().map(|&(name, text)| Source::new(name, text)).collect_vec();
        TrackedFolder::open(folder, IfInUse::Refuse)?.replace(&files, |_| true)
    }

    #[test]
    fn only_unchanged_files_of_its_own_are_replaced_or_removed() {
        let temporary = tempfile::tempdir().unwrap();
        let (folder, read) = (temporary.path(), |name| fs::read_to_string(temporary.path().join(name)).ok());
        fs::write(folder.join("same"), "1").unwrap();
        write(folder, &[("same", "1"), ("edited", "1"), ("deep/plain", "1"), ("kept", "1")]).unwrap();
        fs::write(folder.join("edited"), "mine").unwrap();
        for (name, reason) in [("edited", "has been changed"), ("same", "not from ciccada")] {
            assert!(write(folder, &[("kept", "2"), (name, "2")]).unwrap_err().to_string().contains(reason));
            assert_eq!(read("kept").unwrap(), "1");
        }
        write(folder, &[("kept", "2")]).unwrap();
        assert_eq!(["same", "edited", "kept"].map(|name| read(name).unwrap()), ["1", "mine", "2"]);
        assert!(!folder.join("deep").exists());
    }

    #[test]
    fn no_link_and_no_manifest_leads_out_of_the_folder() {
        let temporary = tempfile::tempdir().unwrap();
        let (folder, outside) = (temporary.path().join("out"), temporary.path().join("outside"));
        write(&folder, &[("linked", "1")]).unwrap();
        fs::rename(folder.join("linked"), &outside).unwrap();
        std::os::unix::fs::symlink(&outside, folder.join("linked")).unwrap();
        assert!(write(&folder, &[("linked", "2")]).is_err());
        let manifest = serde_json::json!({ "files": { "../outside": [checksum(b"1")] } });
        fs::write(folder.join(MANIFEST), manifest.to_string()).unwrap();
        write(&folder, &[]).unwrap();
        assert_eq!(fs::read_to_string(outside).unwrap(), "1");
    }

    #[test]
    fn a_manifest_that_a_kill_cut_short_still_owns_its_files() {
        let folder = tempfile::tempdir().unwrap();
        let manifest = serde_json::json!({ "files": { "a": [checksum(b"old"), checksum(b"new")] } });
        for text in ["old", "new"] {
            fs::write(folder.path().join(MANIFEST), format!("{manifest}\"]}}}}")).unwrap();
            fs::write(folder.path().join("a"), text).unwrap();
            write(folder.path(), &[("a", "newer")]).unwrap();
        }
    }
}
