use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::DONE;
use super::options::{FilterOptions, StateOption};
use super::terminal::say;
use crate::report;
use crate::store::{Entry, Finding, Query};

/// Write reports into a folder or an archive
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ciccada export 3fa2 --out bugs\n  ciccada export --all --stage ptxas --out bugs.tar.gz"
)]
pub struct Arguments {
    /// Ids of findings, or their starts
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "stage", "kind", "status", "toolkit"])]
    ids: Vec<String>,
    /// Every finding that the filters let through
    #[arg(long)]
    all: bool,
    /// A folder, or a file that ends in .tar.gz or .tgz
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    filter: FilterOptions,
    #[command(flatten)]
    state: StateOption,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let mut store = self.state.existing()?;
        let ids = if self.all {
            store
                .ask::<Vec<Finding>>(Query::Findings(self.filter.filter()))?
                .into_iter()
                .map(|finding| finding.id)
                .collect()
        } else {
            self.ids
        };
        let entries: Vec<Entry> = ids.into_iter().map(|id| store.ask(Query::Entry(id))).try_collect()?;
        drop(store);
        let mut files = report::export_files(&entries)?;
        if [".tar.gz", ".tgz"].iter().any(|ending| self.out.to_string_lossy().ends_with(ending)) {
            std::fs::write(&self.out, report::archive(&files)?)
                .with_context(|| format!("cannot write {}", self.out.display()))?;
        } else {
            let is_users = |name: &str| {
                std::fs::read_to_string(self.out.join(name)).is_ok_and(|text| !text.contains(report::INDEX_TITLE))
            };
            files.retain(|file| file.name.contains('/') || !is_users(&file.name));
            std::fs::create_dir_all(&self.out).with_context(|| format!("cannot write {}", self.out.display()))?;
            report::write_files(&files, &self.out)?;
        }
        say!("{} reports are in {}", entries.len(), self.out.display());
        Ok(DONE)
    }
}
