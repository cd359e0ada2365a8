//! Takes the sources and headers out of a user's archives, in memory. Admission checks their names afterwards.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::portable::normalized;
use super::{MAX_FILES, MAX_UPLOAD_BYTES};
use crate::syntax::Source;

/// The files that are taken from a folder or an archive, whatever the case of their names. Headers such as
/// `Eigen/Dense` have no extension. The page's script reads this pattern too.
pub const SOURCE_NAME: &str =
    r"^[^.]+$|^[^.].*\.(cu|cuh|ptx|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|inc|ipp|tpp|tcc|txx|icc|def|rsp)$";
/// With all that is passed over.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_LINKS: usize = 1000;
const MAX_NAME_BYTES: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    name: String,
    base64: String,
}

#[derive(Default)]
struct Unpacked {
    files: BTreeMap<String, String>,
    /// Each with the path that it leads to.
    links: Vec<(String, String)>,
    kept_bytes: usize,
    read_bytes: u64,
}

pub(super) fn unpack(archives: &[Archive]) -> Result<Vec<Source>> {
    let mut unpacked = Unpacked::default();
    for Archive { name, base64 } in archives {
        let bytes = BASE64_STANDARD.decode(base64).with_context(|| format!("{name} is not in base64"))?;
        let read = match bytes[..] {
            [b'P', b'K', ..] => unpacked.read_zip(&bytes),
            [0x1f, 0x8b, ..] => unpacked.read_tar(GzDecoder::new(&bytes[..])),
            _ if bytes.get(257..262) == Some(b"ustar") => unpacked.read_tar(&bytes[..]),
            _ => bail!("{name} is no .zip, .tar or .tar.gz archive"),
        };
        read.with_context(|| format!("cannot unpack {name}"))?;
    }
    unpacked.copy_link_targets()?;
    Ok(unpacked.files.into_iter().map(|(name, text)| Source::new(name, text)).collect())
}

/// `None` for a name that leads out of the archive.
fn inner_path(name: &Path) -> Option<String> {
    let name = name.to_string_lossy().replace('\\', "/");
    let path = normalized(Path::new(name.trim_start_matches('/')));
    (!path.starts_with("..") && name.len() <= MAX_NAME_BYTES).then(|| path.to_string_lossy().into_owned())
}

fn is_wanted(path: &str) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?i){SOURCE_NAME}")).expect("a valid pattern"));
    path.split('/').all(|part| !part.starts_with('.'))
        && path.rsplit('/').next().is_some_and(|name| NAME.is_match(name))
}

impl Unpacked {
    fn read_tar(&mut self, bytes: impl Read) -> Result<()> {
        let (before, room) = (self.read_bytes, MAX_UNPACKED_BYTES - self.read_bytes + 1);
        let mut archive = tar::Archive::new(bytes.take(room));
        let read = archive.entries()?.try_for_each(|entry| {
            let entry = entry?;
            let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
            match entry.link_name()?.map(|target| target.into_owned()) {
                Some(target) if kind.is_symlink() => self.add_link(&name, &name.with_file_name(target)),
                Some(target) if kind.is_hard_link() => self.add_link(&name, &target),
                _ if kind.is_file() => self.add_file(&name, entry),
                _ => Ok(()),
            }
        });
        self.read_bytes = before;
        self.count_read(room - archive.into_inner().limit()).and(read)
    }

    fn read_zip(&mut self, bytes: &[u8]) -> Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let name = Path::new(&*String::from_utf8_lossy(entry.name_raw())).to_owned();
            if entry.is_symlink() {
                let target = std::io::read_to_string(entry.take(MAX_NAME_BYTES as u64))?;
                self.add_link(&name, &name.with_file_name(target))?;
            } else if entry.is_file() {
                self.add_file(&name, entry)?;
            }
        }
        Ok(())
    }

    fn count_read(&mut self, bytes: u64) -> Result<()> {
        self.read_bytes += bytes;
        ensure!(self.read_bytes <= MAX_UNPACKED_BYTES, "it unpacks to more than {} MiB", MAX_UNPACKED_BYTES >> 20);
        Ok(())
    }

    fn add_file(&mut self, name: &Path, content: impl Read) -> Result<()> {
        let Some(name) = inner_path(name).filter(|path| is_wanted(path)) else { return Ok(()) };
        let mut bytes = Vec::new();
        content.take(MAX_UPLOAD_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        self.count_read(bytes.len() as u64)?;
        let is_program = Path::new(&name).extension().is_none() && bytes.contains(&0);
        if is_program { Ok(()) } else { self.keep(name, String::from_utf8_lossy(&bytes).into_owned()) }
    }

    fn keep(&mut self, name: String, text: String) -> Result<()> {
        self.kept_bytes += name.len() + text.len();
        self.files.insert(name, text);
        ensure!(self.kept_bytes <= MAX_UPLOAD_BYTES, "its sources come to more than {} MiB", MAX_UPLOAD_BYTES >> 20);
        ensure!(self.files.len() <= MAX_FILES, "it has more than {MAX_FILES} sources");
        Ok(())
    }

    fn add_link(&mut self, name: &Path, target: &Path) -> Result<()> {
        self.links.extend(inner_path(name).zip(inner_path(target)));
        ensure!(self.links.len() <= MAX_LINKS, "it has more than {MAX_LINKS} links");
        Ok(())
    }

    /// No link is ever made. One that leads to a file or a folder of the archive becomes a copy of it.
    fn copy_link_targets(&mut self) -> Result<()> {
        for (link, target) in std::mem::take(&mut self.links) {
            let copy = |(name, text): (&String, &String)| {
                let rest = name.strip_prefix(&target).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
                Some((format!("{link}{rest}"), text.clone())).filter(|(name, _)| is_wanted(name))
            };
            let copies = self.files.iter().filter_map(copy).collect_vec();
            copies
                .into_iter()
                .try_for_each(|(name, text)| self.keep(name, text))
                .context("cannot follow an archive's links")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A text that starts with `->` makes a link.
    fn tar(files: &[(&str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, text) in files {
            let (mut header, link) = (tar::Header::new_gnu(), text.strip_prefix("->"));
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(if link.is_some() { tar::EntryType::Symlink } else { tar::EntryType::Regular });
            link.inspect(|target| header.set_link_name(target).unwrap());
            let text = if link.is_some() { "" } else { text };
            header.set_size(text.len() as u64);
            header.set_cksum();
            builder.append(&header, text.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn names(bytes: &[u8]) -> Result<Vec<String>> {
        let files = unpack(&[Archive { name: "a".into(), base64: BASE64_STANDARD.encode(bytes) }])?;
        Ok(files.into_iter().map(|file| file.name).collect())
    }

    #[test]
    fn only_sources_inside_the_archive_are_taken() {
        let archive = tar(&[
            ("./p/a.cu", ""),
            ("p/real/Dense", ""),
            ("p/linked", "->real"),
            ("p/outside.h", "->/usr/include/stdio.h"),
            ("../above.h", ""),
            ("p/.git/config", ""),
            ("p/key.pem", ""),
            ("p/app", "\x7fELF\0"),
        ]);
        assert_eq!(names(&archive).unwrap(), ["p/a.cu", "p/linked/Dense", "p/real/Dense"]);
    }

    #[test]
    fn a_zip_from_windows_has_its_folders() {
        let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
        writer.start_file("p\\a.CU", zip::write::SimpleFileOptions::default()).unwrap();
        assert_eq!(names(&writer.finish().unwrap().into_inner()).unwrap(), ["p/a.CU"]);
    }

    #[test]
    fn an_archive_that_is_too_large_or_broken_is_refused() {
        let error = |bytes: &[u8]| format!("{:#}", names(bytes).unwrap_err());
        let (text, links) = ("x".repeat(1 << 20), (0..64).map(|number| format!("{number}.h")).collect_vec());
        let files = [("a.h", text.as_str())].into_iter().chain(links.iter().map(|name| (name.as_str(), "->a.h")));
        assert!(error(&tar(&files.collect_vec())).contains("more than 64 MiB"));
        assert!(error(&tar(&[("a.h", &text)])[..2000]).contains("cannot unpack a"));
        assert!(error(b"7z").contains("is no .zip"));

        let mut nearly_full = Unpacked { read_bytes: MAX_UNPACKED_BYTES - 1000, ..Unpacked::default() };
        let refusal = nearly_full.read_tar(&tar(&[("passed.over", &text)])[..]).unwrap_err();
        assert_eq!(refusal.to_string(), "it unpacks to more than 256 MiB");
    }
}
