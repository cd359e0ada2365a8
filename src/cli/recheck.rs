use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::json;

use super::options::{JobsOption, StateOption, healthy_toolkits, local_gpu};
use super::terminal::say;
use super::{DONE, NEGATIVE};
use crate::nvcc::Driver;
use crate::process::parallel_map;
use crate::process::{Runner, Stop};
use crate::report;
use crate::store::{Entry, Filter, Finding, Query, Recheck, State};
use crate::triage::{Replayed, replay};
use crate::verdict::Kind;

/// Replay every finding on a toolkit, and say what is fixed and what is back (exit status 1)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada recheck --toolkit 13.5 --junit recheck.xml")]
pub struct Arguments {
    /// A version, or the path of an nvcc [default: the one found]
    #[arg(long, value_name = "T")]
    toolkit: Option<String>,
    #[command(flatten)]
    state: StateOption,
    #[command(flatten)]
    jobs: JobsOption,
    /// Print the results as a JSON array
    #[arg(long)]
    json: bool,
    /// Also write them to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let mut store = self.state.existing()?;
        let bugs: Vec<Finding> = store.ask(Query::Findings(Filter::default()))?;
        let duplicates: Vec<Finding> =
            store.ask(Query::Findings(Filter { state: Some(State::Duplicate), ..Filter::default() }))?;
        let ids = bugs.into_iter().chain(duplicates.into_iter().filter(Finding::has_own_case)).map(|one| one.id);
        let entries: Vec<Entry> = ids.unique().map(|id| store.ask(Query::Entry(id))).try_collect()?;
        // Other commands can use the database while the compilers run.
        drop(store);
        let toolkit = healthy_toolkits(self.toolkit.as_slice(), &[])?.remove(0);
        let driver = Driver { toolkit: &toolkit, runner: &Runner { stop: Stop::on_signals()?, ..Runner::default() } };
        let has_gpu = entries.iter().any(|entry| entry.finding.kind == Kind::WrongCode) && local_gpu().is_ok();
        let replays = parallel_map(self.jobs.count(), &entries, |entry| replay(driver, &entry.analysis, has_gpu))?;
        let ids = entries.iter().map(|entry| entry.finding.id.clone());
        let query = Query::Recheck(ids.zip(replays.iter().cloned()).collect());
        let by_id: HashMap<String, Recheck> = self.state.existing()?.ask(query)?;
        let (mut results, mut rows) = (Vec::new(), Vec::new());
        for (Entry { finding, .. }, Replayed { outcome, .. }) in entries.iter().zip(replays) {
            let Some(&result) = by_id.get(&finding.id) else { continue };
            rows.push(
                json!({ "id": finding.id, "title": finding.title, "outcome": outcome, "result": result.to_string() }),
            );
            results.push((finding, result));
        }
        if let Some(file) = &self.junit {
            report::write_junit(file, toolkit.build, &results).context("the JUnit file was not written")?;
        }
        match self.json {
            true => say!("{}", json!(rows)),
            false => {
                for (finding, result) in &results {
                    say!("{}  {result:15}  {}", finding.id, finding.title);
                }
            }
        }
        Ok(if results.iter().any(|(_, result)| *result == Recheck::Back) { NEGATIVE } else { DONE })
    }
}
