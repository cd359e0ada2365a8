//! The folder that `minimize` writes to, which always holds the best case so far.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::cli::terminal::progress;
use crate::minimize::{Observer, Progress};
use crate::report;
use crate::store::Entry;
use crate::syntax::Source;

/// Marks the folder as ours, and lets an unfinished run go on.
const CHECKPOINT: &str = ".ciccada-progress.json";

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    fingerprint: u64,
    sources: Vec<Source>,
}

pub struct Output {
    folder: PathBuf,
    fingerprint: u64,
}

impl Output {
    /// Refuses a folder in which writing could replace one of the user's files.
    pub fn check(folder: &Path, inputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        ensure!(!folder.is_file(), "{} is a file; --out takes a folder", folder.display());
        let is_reports_name = |name: &str| ["repro", "report.", "control"].iter().any(|start| name.starts_with(start));
        let real = folder.canonicalize().ok();
        for input in inputs.into_iter().filter_map(|input| input.canonicalize().ok()) {
            let is_in_the_way = input.parent() == real.as_deref()
                && input.file_name().is_some_and(|name| is_reports_name(&name.to_string_lossy()));
            ensure!(!is_in_the_way, "the report would replace {}; give another folder with --out", input.display());
        }
        let is_ours = folder.join(CHECKPOINT).exists() || report::read_report(folder).is_ok();
        let names = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned());
        match names.filter(|_| !is_ours).find(|name| is_reports_name(name)) {
            Some(name) => bail!(
                "{} already holds {name}, which is not from ciccada; give another folder with --out",
                folder.display()
            ),
            None => Ok(()),
        }
    }

    /// `fingerprint` stands for the input, so that only a run on the same one resumes.
    pub fn create(folder: &Path, fingerprint: u64) -> Result<Self> {
        let output = Self { folder: folder.to_owned(), fingerprint };
        if output.earlier_progress().is_none() {
            output.save(&[])?;
        }
        Ok(output)
    }

    pub fn is_ours(folder: &Path) -> bool {
        folder.join(CHECKPOINT).exists()
    }

    pub fn earlier_progress(&self) -> Option<Vec<Source>> {
        let checkpoint: Checkpoint = serde_json::from_slice(&std::fs::read(self.folder.join(CHECKPOINT)).ok()?).ok()?;
        (checkpoint.fingerprint == self.fingerprint && !checkpoint.sources.is_empty()).then_some(checkpoint.sources)
    }

    pub fn save(&self, sources: &[Source]) -> Result<()> {
        // A file that was merged away still has the user's text in it.
        for gone in
            self.earlier_progress().iter().flatten().filter(|old| !sources.iter().any(|new| new.name == old.name))
        {
            let _ = std::fs::remove_file(self.folder.join(&gone.name));
        }
        let checkpoint =
            serde_json::to_string(&Checkpoint { fingerprint: self.fingerprint, sources: sources.to_vec() })?;
        report::write_files(&[Source::new(CHECKPOINT, checkpoint)], &self.folder)?;
        report::write_files(sources, &self.folder)
    }

    pub fn finish(&self, entry: &Entry) -> Result<()> {
        self.save(&entry.analysis.case.sources)?;
        report::write(entry, &self.folder)?;
        if entry.analysis.is_minimized {
            std::fs::remove_file(self.folder.join(CHECKPOINT))?;
        }
        Ok(())
    }
}

impl Observer for Output {
    fn tested(&self, state: Progress) {
        progress(|| state.to_string());
    }

    fn improved(&self, sources: &[Source]) {
        self.save(sources).unwrap_or_else(|error| tracing::warn!("{error:#}"));
    }
}
