//! Many reports as one folder or archive, and reports read back.

use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Json, check_names, files, mode_of, render};
use crate::compile::read_text;
use crate::store::{Entry, Finding};
use crate::syntax::Source;

/// Each report in a folder of its name, and an index page if there are several.
pub fn export_files(entries: &[Entry]) -> Result<Vec<Source>> {
    let mut all = Vec::new();
    for entry in entries {
        all.extend(
            files(entry)?
                .into_iter()
                .map(|file| Source::new(format!("{}/{}", entry.finding.name(), file.name), file.text)),
        );
    }
    if entries.len() > 1 {
        let rows: Vec<(String, &Finding)> =
            entries.iter().map(|entry| (entry.finding.name(), &entry.finding)).collect();
        all.push(Source::new("index.html", render("index.html", serde_json::json!({ "rows": rows }))?));
    }
    Ok(all)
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
    let path = folder.join("report.json");
    let json: Json =
        serde_json::from_str(&read_text(&path)?).with_context(|| format!("{} is not a report", path.display()))?;
    check_names(&json.analysis).with_context(|| path.display().to_string())?;
    Ok(Entry { finding: json.finding, analysis: json.analysis })
}

/// Every report in or below a folder.
pub fn read_reports(folder: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for found in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let found = found.with_context(|| format!("cannot read {}", folder.display()))?;
        if found.file_name() == "report.json" {
            entries.push(read_report(&found.path().with_file_name(""))?);
        }
    }
    Ok(entries)
}
