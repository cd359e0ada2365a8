use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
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
    /// Also write a suite for `ctest --test-dir DIR`, in which a test fails if its bug shows
    #[arg(long)]
    ctest: bool,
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
        let exported = report::export(entries, &self.out, self.ctest)?;
        say!("{} reports are in {}", exported.reports, self.out.display());
        for folder in &exported.private {
            say!("an unfinished reduction may hold its owner's source, so it is apart, in {}", folder.display());
        }
        ensure!(
            exported.refusals.is_empty(),
            "{} parts of the export were left as they are; move these files away to have them written:\n{}",
            exported.refusals.len(),
            exported.refusals.iter().sorted().join("\n")
        );
        Ok(DONE)
    }
}
