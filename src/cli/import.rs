use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use arbitrary::Unstructured;

use super::DONE;
use super::options::{StateOption, healthy_toolkits};
use super::terminal::say;
use crate::campaign::ByteTarget;
use crate::report;
use crate::store::{Access, Entry, Finding, Query};

/// Read report folders, or libFuzzer's artifacts, into the database
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ciccada import bugs\n  ciccada import --artifacts fuzz/artifacts/nvcc")]
pub struct Arguments {
    /// Folders with reports in or below them
    #[arg(required_unless_present = "artifacts")]
    folders: Vec<PathBuf>,
    /// A file or folder that the libFuzzer target wrote; the next campaign minimizes what it shows
    #[arg(long, value_name = "PATH")]
    artifacts: Vec<PathBuf>,
    /// The toolkit that the libFuzzer target ran with
    #[arg(long, value_name = "T", requires = "artifacts")]
    toolkit: Option<String>,
    #[command(flatten)]
    state: StateOption,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let mut entries = Vec::new();
        for folder in &self.folders {
            let found = report::read_reports(folder)?;
            ensure!(!found.is_empty(), "there is no report.json in or below {}", folder.display());
            entries.extend(found);
        }
        if !self.artifacts.is_empty() {
            let target = ByteTarget::new(healthy_toolkits(self.toolkit.as_slice(), &[])?.remove(0))?;
            for path in &self.artifacts {
                entries.extend(replay(&target, path)?);
            }
        }
        let (folder, read) = (self.state.folder()?, entries.len());
        let (mut store, mut new) = (Access::new(&folder)?, 0);
        for entry in entries {
            let id = entry.finding.id.clone();
            if store.ask(Query::Import(Box::new(entry)))? {
                report::write_in_state(&store.ask(Query::Entry(id))?, &folder)?;
                new += 1;
            }
        }
        say!("{read} findings read, {new} of them new");
        Ok(DONE)
    }
}

fn replay(target: &ByteTarget, path: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for file in walkdir::WalkDir::new(path).sort_by_file_name() {
        let file = file.with_context(|| format!("cannot read {}", path.display()))?;
        if file.file_type().is_file() {
            match target.confirm(&mut Unstructured::new(&std::fs::read(file.path())?))? {
                Some(analysis) => entries.push(Entry { finding: Finding::of(&analysis), analysis }),
                None => tracing::warn!("{} does not break this toolkit", file.path().display()),
            }
        }
    }
    Ok(entries)
}
