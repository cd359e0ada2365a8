use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::DONE;
use super::known::gpu_for;
use super::options::{JobsOption, StateOption, healthy_toolkits};
use super::terminal::say;
use crate::known::{self, KnownBug};

use crate::nvcc::{Driver, read_text};
use crate::process::{Runner, Stop, parallel_map};
use crate::report;
use crate::store::{Entry, Query};
use crate::toolkit::{self, Toolkit};

/// Add to the catalogue of known bugs in ciccada's source, and keep it current
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ciccada catalogue add 3fa2 corpus/known/lambda-in-subscript.cu
  ciccada catalogue update --toolkit 13.5 corpus/known/*
  ciccada catalogue page > docs/bugs.md")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the entry for a reduced finding, with the releases that it fails and works on
    #[command(after_help = "Example:\n  ciccada catalogue add ciccada-report corpus/known/lambda-in-subscript.cu")]
    Add {
        /// The id of a finding, or the folder of a report
        finding: String,
        /// The new file, which gives the entry its name
        file: PathBuf,
        #[command(flatten)]
        state: StateOption,
        #[command(flatten)]
        toolkits: Toolkits,
    },
    /// Try entries and their workarounds, and write the results into their lists of releases
    #[command(after_help = "Example:\n  ciccada catalogue update corpus/known/*")]
    Update {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        toolkits: Toolkits,
        #[command(flatten)]
        jobs: JobsOption,
    },
    /// Print the list of the built-in entries as Markdown
    #[command(after_help = "Example:\n  ciccada catalogue page > docs/bugs.md")]
    Page,
}

#[derive(clap::Args)]
struct Toolkits {
    /// Releases to try, which are installed if need be [default: all that are installed]
    #[arg(long, value_name = "T", value_delimiter = ',')]
    toolkit: Vec<String>,
}

impl Toolkits {
    /// Newest first, since a workaround is checked on the newest release that fails.
    fn find(self) -> Result<Vec<Toolkit>> {
        let installed = || toolkit::installed().iter().map(|one| one.nvcc.to_string_lossy().into()).collect();
        let names = if self.toolkit.is_empty() { installed() } else { self.toolkit };
        let newest_first = healthy_toolkits(&names, &[])?.into_iter().sorted_by_key(|toolkit| toolkit.build).rev();
        Ok(newest_first.unique_by(|toolkit| toolkit.version).collect())
    }
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let runner = Runner { stop: Stop::on_signals()?, ..Runner::default() };
        match self.action {
            Action::Add { finding, file, state, toolkits } => {
                let entry: Entry = match Path::new(&finding).is_dir() {
                    true => report::read_report(Path::new(&finding))?,
                    false => state.existing()?.ask(Query::Entry(finding))?,
                };
                ensure!(file.symlink_metadata().is_err(), "{} is there already", file.display());
                let bug = tried(KnownBug::of(&report::scrubbed(&entry.analysis), &file)?, &toolkits.find()?, &runner)?;
                ensure!(!bug.fails_on.is_empty(), "its case fails on none of the toolkits that were tried");
                let mut new =
                    std::fs::File::create_new(&file).with_context(|| format!("cannot write {}", file.display()))?;
                new.write_all(bug.file_text()?.as_bytes())?;
                say!("{}: {}", file.display(), bug.releases());
            }
            Action::Update { files, toolkits, jobs } => {
                let toolkits = toolkits.find()?;
                let update = |file: &PathBuf| {
                    let bug = tried(KnownBug::parse(file, &read_text(file)?)?, &toolkits, &runner)?;
                    std::fs::write(file, bug.file_text()?)
                        .with_context(|| format!("cannot write {}", file.display()))?;
                    say!("{}: {}", bug.name, bug.releases());
                    anyhow::Ok(())
                };
                let results = parallel_map(jobs.count(), &files, |file| runner.stop.check().map(|()| update(file)))?;
                let errors =
                    results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect_vec();
                ensure!(errors.is_empty(), "{} entries were left as they are:\n{}", errors.len(), errors.join("\n"));
            }
            Action::Page => say!("{}", known::page().trim_end()),
        }
        Ok(DONE)
    }
}

fn tried(mut bug: KnownBug, toolkits: &[Toolkit], runner: &Runner) -> Result<KnownBug> {
    let gpu = gpu_for([&bug].into_iter());
    for toolkit in toolkits {
        bug.record(Driver { toolkit, runner }, gpu)?;
    }
    Ok(bug)
}
