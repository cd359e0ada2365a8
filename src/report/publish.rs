//! Writes the reports of stored findings: into the state folder, or into a folder or archive that the user names.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flate2::read::MultiGzDecoder;
use itertools::Itertools;

use super::disk::{Backup, Found, Neighbours, write_whole};
use super::export::listing;
use super::loose::CHECKSUM_LABEL;
use super::tracked::{IfInUse, TrackedFolder};
use super::{LooseFiles, archive, export_files, files, privacy, untracked};
use crate::store::{Entry, Finding, REPORTS};
use crate::syntax::Source;

/// In the state folder, for files that a newer report took the place of.
const REPLACED: &str = "replaced";
const INDEX: &str = "index.html";
const OTHER_INDEX: &str = "ciccada-index.html";
/// ctest reads a file of this name with no build before it.
const SUITE: &str = "CTestTestfile.cmake";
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
    /// For each report or listing that was left as it was, the reason.
    pub refusals: Vec<String>,
}

/// `out` is a folder, or an archive if its name says so. It gets an index, and with `for_ctest` a suite of tests.
pub fn export(entries: Vec<Entry>, out: &Path, for_ctest: bool) -> Result<Exported> {
    let entries = entries.into_iter().unique_by(|entry| entry.finding.id.clone());
    let (private, public): (Vec<_>, Vec<_>) = entries.partition(|entry| privacy::is_private(&entry.analysis));
    let is_archive = [".tar.gz", ".tgz"].iter().any(|ending| out.to_string_lossy().ends_with(ending));
    // A suite from an earlier export must not fall behind the folder.
    let has_suite = || std::fs::read_to_string(out.join(SUITE)).is_ok_and(|text| text.contains(CHECKSUM_LABEL));
    let listings: &[&str] = if for_ctest || has_suite() { &[INDEX, SUITE] } else { &[INDEX] };
    let mut exported =
        if is_archive { to_archive(&public, out, listings)? } else { to_folder(&public, out, listings)? };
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

fn to_folder(entries: &[Entry], out: &Path, listings: &[&str]) -> Result<Exported> {
    let (mut top, mut exported) = (LooseFiles::open(out)?, Exported::default());
    let reports = export_files(entries)?.into_iter().filter_map(|file| {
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
    let findings = findings_in(out)?;
    for &name in listings {
        let file = listing(name, &findings.iter().collect_vec())?;
        let signature = (name == INDEX).then_some(INDEX_TITLE);
        let Err(error) = top.write(&file, signature) else { continue };
        match name {
            // A page of the user's own is no reason to fail, and stays.
            INDEX => {
                top.write(&Source::new(OTHER_INDEX, file.text), None)?;
                tracing::warn!("the index is {OTHER_INDEX}, since {error:#}");
            }
            _ => exported.refusals.push(format!("{error:#}")),
        }
    }
    Ok(exported)
}

/// Those of earlier exports too, in the order of `ciccada findings`.
fn findings_in(folder: &Path) -> Result<Vec<Finding>> {
    let reports = std::fs::read_dir(folder)?.flatten().filter_map(|child| {
        let finding = Entry::read(&child.path()).ok()?.finding;
        (child.file_name() == finding.name().as_str()).then_some(finding)
    });
    Ok(reports.sorted_by_key(|finding| (finding.input, finding.first_seen, finding.id.clone())).collect())
}

fn to_archive(entries: &[Entry], out: &Path, listings: &[&str]) -> Result<Exported> {
    let findings = entries.iter().map(|entry| &entry.finding).collect_vec();
    let listings: Vec<Source> = listings.iter().map(|name| listing(name, &findings)).try_collect()?;
    let bytes = archive(&[export_files(entries)?, listings].concat())?;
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
        has_report |= entry.path()?.ends_with("report.json") || entry.path()? == Path::new(INDEX);
        end = entry.raw_file_position() + entry.size().next_multiple_of(BLOCK);
    }
    Ok((has_report || end == 0) && packed.len() as u64 == end + 2 * BLOCK)
}
