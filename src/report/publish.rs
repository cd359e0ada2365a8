//! Writes the reports of stored findings: into the state folder, or into a folder or archive that the user names.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flate2::read::MultiGzDecoder;
use itertools::Itertools;

use super::disk::{Backup, Found, Neighbours, write_whole};
use super::tracked::{IfInUse, TrackedFolder};
use super::{LooseFiles, archive, export_files, files, privacy, untracked};
use crate::store::{Entry, REPORTS};
use crate::syntax::Source;

/// In the state folder, for files that a newer report took the place of.
const REPLACED: &str = "replaced";
/// Tells an index page without a checksum from a page of the user's.
const INDEX_TITLE: &str = "<title>CUDA compiler bug reports</title>";

/// Every finding has a report in the state folder, from which a lost database can be rebuilt. That report must be
/// current, so a file that was edited there is moved away and not left in place.
pub fn write_in_state(entry: &Entry, state: &Path) -> Result<()> {
    let (name, files) = (entry.finding.name(), files(entry)?);
    let mut folder = TrackedFolder::open(&state.join(REPORTS).join(&name), IfInUse::Wait)?;
    let mut backup = Backup::new(Neighbours::named_after(state.join(REPLACED).join(name)));
    let in_the_way = folder.in_the_way_of(&files).into_iter().map(String::from);
    for name in untracked::names(&folder).into_iter().chain(in_the_way).unique() {
        backup.take(&folder.path().join(&name), &name)?;
    }
    folder.replace(&files, |_| true)
}

/// What became of the findings of an export.
#[derive(Default)]
pub struct Exported {
    pub reports: usize,
    /// The folders of the unfinished reductions, which are no part of the export.
    pub private: Vec<PathBuf>,
    /// For each report that was left as it was, the reason.
    pub refusals: Vec<String>,
}

/// `out` is a folder, or an archive if its name says so.
pub fn export(entries: Vec<Entry>, out: &Path) -> Result<Exported> {
    let entries = entries.into_iter().unique_by(|entry| entry.finding.id.clone());
    let (private, public): (Vec<_>, Vec<_>) = entries.partition(|entry| privacy::is_private(&entry.analysis));
    let is_archive = [".tar.gz", ".tgz"].iter().any(|ending| out.to_string_lossy().ends_with(ending));
    let mut exported = if is_archive { to_archive(&public, out)? } else { to_folder(&public, out)? };
    for entry in private {
        let neighbours = if is_archive { Neighbours::named_after(out) } else { Neighbours::of(out)? };
        let mut folder = TrackedFolder::open(&neighbours.private()?.join(entry.finding.name()), IfInUse::Wait)?;
        match replace_unless_edited(&mut folder, &privacy::draft(&entry)?)? {
            Replacement::Done => exported.private.push(folder.path().to_owned()),
            Replacement::Refused(reason) => exported.refusals.push(reason),
        }
    }
    Ok(exported)
}

enum Replacement {
    Done,
    Refused(String),
}

fn replace_unless_edited(folder: &mut TrackedFolder, files: &[Source]) -> Result<Replacement> {
    match folder.in_the_way_of(files).first() {
        Some(name) => Ok(Replacement::Refused(folder.objection(name))),
        None => folder.replace(files, |_| true).map(|()| Replacement::Done),
    }
}

fn to_folder(entries: &[Entry], out: &Path) -> Result<Exported> {
    let (mut top, mut exported) = (LooseFiles::open(out)?, Exported::default());
    let (reports, pages): (Vec<_>, Vec<_>) =
        export_files(entries)?.into_iter().partition(|file| file.name.contains('/'));
    let reports = reports.into_iter().filter_map(|file| {
        let (report, name) = file.name.split_once('/')?;
        Some((report.to_owned(), Source::new(name, file.text)))
    });
    for (report, files) in reports.into_group_map() {
        let mut folder = TrackedFolder::open(&out.join(&report), IfInUse::Wait)?;
        for name in untracked::names(&folder) {
            top.backup.take(&folder.path().join(&name), Path::new(&report).join(&name))?;
        }
        match replace_unless_edited(&mut folder, &files)? {
            Replacement::Done => exported.reports += 1,
            Replacement::Refused(reason) => exported.refusals.push(reason),
        }
    }
    for page in pages {
        top.write(&page, INDEX_TITLE).unwrap_or_else(|error| tracing::warn!("no index was written: {error:#}"));
    }
    Ok(exported)
}

fn to_archive(entries: &[Entry], out: &Path) -> Result<Exported> {
    let bytes = archive(&export_files(entries)?)?;
    match Found::at(out) {
        Found::Nothing => {}
        Found::File(earlier) if earlier.is_empty() || is_own_archive(&earlier, &bytes).unwrap_or(false) => {}
        _ => bail!("{} is not an archive as ciccada wrote it; move it away, or give another name", out.display()),
    }
    write_whole(out, &bytes, 0o644)?;
    Ok(Exported { reports: entries.len(), ..Exported::default() })
}

/// An archive cannot be edited without being packed again, and other tools pack differently: they write another
/// gzip header than that of `model`, name owners, list folders, and pad the end.
fn is_own_archive(bytes: &[u8], model: &[u8]) -> std::io::Result<bool> {
    const GZIP_HEADER: usize = 10;
    const BLOCK: u64 = 512;
    if bytes.get(..GZIP_HEADER) != model.get(..GZIP_HEADER) {
        return Ok(false);
    }
    let mut packed = Vec::new();
    MultiGzDecoder::new(bytes).read_to_end(&mut packed)?;
    let (mut end, mut has_report) = (0, false);
    for entry in tar::Archive::new(packed.as_slice()).entries()? {
        let entry = entry?;
        let header = entry.header();
        if !header.entry_type().is_file() || header.uid()? != 0 || header.username_bytes() != Some(b"") {
            return Ok(false);
        }
        has_report |= entry.path()?.ends_with("report.json");
        end = entry.raw_file_position() + entry.size().next_multiple_of(BLOCK);
    }
    Ok((has_report || end == 0) && packed.len() as u64 == end + 2 * BLOCK)
}
