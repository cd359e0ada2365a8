use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::DONE;
use super::options::{JobsOption, StateOption, healthy_toolkits, local_gpu};
use super::terminal::say;
use crate::minimize::parallel_map;
use crate::nvcc::Driver;
use crate::process::{Runner, Stop};
use crate::store::{Entry, Filter, Finding, Query, Recheck, State};
use crate::triage::{Replayed, replay};
use crate::verdict::Kind;

/// Replay every finding on a toolkit, and say what is fixed and what is back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada recheck --toolkit 13.5")]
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
        let (bugs, mut results): (HashMap<String, Recheck>, _) = (self.state.existing()?.ask(query)?, Vec::new());
        for (Entry { finding, .. }, Replayed { outcome, .. }) in entries.into_iter().zip(replays) {
            let Some(result) = bugs.get(&finding.id).map(Recheck::to_string) else { continue };
            match self.json {
                true => results
                    .push(json!({ "id": finding.id, "title": finding.title, "outcome": outcome, "result": result })),
                false => say!("{}  {result:15}  {}", finding.id, finding.title),
            }
        }
        if self.json {
            say!("{}", json!(results));
        }
        Ok(DONE)
    }
}
