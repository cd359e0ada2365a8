//! Many reports as one folder or archive, and reports read back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;

use super::{check_names, files, mode_of, render};
use crate::store::{Entry, Finding};
use crate::syntax::Source;

/// Each report in a folder of its name.
pub fn export_files(entries: &[Entry]) -> Result<Vec<Source>> {
    let mut all = Vec::new();
    for entry in entries {
        all.extend(
            files(entry)?
                .into_iter()
                .map(|file| Source::new(format!("{}/{}", entry.finding.name(), file.name), file.text)),
        );
    }
    Ok(all)
}

/// A file of this name in `templates/` that lists reports, to lie beside their folders.
pub(super) fn listing(name: &str, findings: &[&Finding]) -> Result<Source> {
    let rows = findings.iter().map(|finding| (finding.name(), finding)).collect_vec();
    Ok(Source::new(name, render(name, serde_json::json!({ "rows": rows }))? + "\n"))
}

/// A `.tar.gz` that names no owner.
pub fn archive(files: &[Source]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.text.len() as u64);
        header.set_mode(mode_of(file));
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(crate::store::now());
        archive.append_data(&mut header, &file.name, file.text.as_bytes())?;
    }
    Ok(archive.into_inner()?.finish()?)
}

pub fn read_report(folder: &Path) -> Result<Entry> {
    let entry = Entry::read(folder)?;
    check_names(&entry.analysis).with_context(|| folder.join("report.json").display().to_string())?;
    Ok(entry)
}

/// Every report in or below a folder, each with its own folder, or else why it cannot be read.
pub fn read_reports(folder: &Path) -> Vec<Result<(PathBuf, Entry)>> {
    let found = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let reports = found.filter_ok(|file| file.file_name() == "report.json").map(|file| {
        let folder = file.with_context(|| format!("cannot read {}", folder.display()))?.path().with_file_name("");
        read_report(&folder).map(|entry| (folder, entry))
    });
    reports.collect()
}
