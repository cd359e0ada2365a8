use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use arbitrary::Unstructured;
use itertools::Itertools;

use super::DONE;
use super::options::{StateOption, healthy_toolkits};
use super::terminal::say;
use crate::campaign::ByteTarget;
use crate::report;
use crate::store::{Entry, Finding, Imported, Query};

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
        let (mut reports, mut unreadable) = (Vec::new(), 0);
        for folder in &self.folders {
            ensure!(folder.exists(), "there is no folder {}", folder.display());
            let found = report::read_reports(folder);
            ensure!(!found.is_empty(), "there is no report.json in or below {}", folder.display());
            for report in found {
                match report {
                    Ok(report) => reports.push(report),
                    Err(error) => {
                        tracing::warn!("{error:#}");
                        unreadable += 1;
                    }
                }
            }
        }
        let side_by_side = reports.into_iter().map(|(folder, entry)| (folder.parent().map(Path::to_owned), entry));
        let lists = side_by_side.into_group_map().into_iter().sorted_by(|one, other| one.0.cmp(&other.0));
        let mut lists = lists.map(|(_, list)| list).collect_vec();
        if !self.artifacts.is_empty() {
            let target = ByteTarget::new(healthy_toolkits(self.toolkit.as_slice(), &[])?.remove(0))?;
            for path in &self.artifacts {
                lists.push(replay(&target, path)?);
            }
        }
        let imported: Vec<Imported> = self.state.access()?.ask(Query::Import(lists))?;
        for Imported { given_id, finding, is_new } in &imported {
            if *given_id != finding.id {
                say!("{given_id} has the id {} here, since another bug has its signature", finding.id);
            }
            if let Some(original) = finding.original().filter(|_| *is_new) {
                say!("{} is a duplicate of {original}", finding.id);
            }
        }
        let new = imported.iter().filter(|one| one.is_new && one.finding.original().is_none()).count();
        say!("{} findings read, {new} of them new", imported.len());
        ensure!(unreadable == 0, "{unreadable} more could not be read, and were left out");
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
