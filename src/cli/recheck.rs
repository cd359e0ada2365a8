use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::DONE;
use super::options::{JobsOption, StateOption, healthy_toolkits, local_gpu};
use super::terminal::say;
use crate::compile::{Driver, Kind, Runner, Stop};
use crate::minimize::parallel_map;
use crate::report;
use crate::store::{Entry, Filter, Finding, Query, State};
use crate::triage::{Outcome, replay};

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
        let findings: Vec<Finding> = store.ask(Query::Findings(Filter::default()))?;
        let entries: Vec<Entry> =
            findings.into_iter().map(|finding| store.ask(Query::Entry(finding.id))).try_collect()?;
        // Other commands can use the database while the compilers run.
        drop(store);
        let toolkit = healthy_toolkits(self.toolkit.as_slice(), &[])?.remove(0);
        let driver = Driver { toolkit: &toolkit, runner: &Runner { stop: Stop::on_signals()?, ..Runner::default() } };
        let has_gpu = entries.iter().any(|entry| entry.finding.kind == Kind::WrongCode) && local_gpu().is_ok();
        let outcomes = parallel_map(self.jobs.count(), &entries, |entry| replay(driver, &entry.analysis, has_gpu))?;
        let (mut store, mut results) = (self.state.existing()?, Vec::new());
        for (Entry { finding, analysis }, outcome) in entries.into_iter().zip(outcomes) {
            // An older release that lacks the bug has not fixed it, and one older than the fix has not brought it back.
            let is_later = toolkit.version
                >= finding
                    .reference
                    .as_ref()
                    .filter(|_| finding.state == State::Fixed)
                    .and_then(|text| text.parse().ok())
                    .unwrap_or(finding.toolkit);
            let is_gone = outcome == Outcome::Pass
                || outcome == Outcome::Rejected && analysis.input != crate::triage::Validity::Valid;
            let (result, change) = match (outcome, finding.state) {
                (Outcome::Same, State::Fixed) if is_later => ("back", Some((State::New, None))),
                (Outcome::Same, _) => ("still fails", None),
                (_, State::New | State::Reported) if is_gone && is_later => {
                    ("fixed", Some((State::Fixed, Some(toolkit.version.to_string()))))
                }
                (Outcome::Pass, _) => ("passes", None),
                (Outcome::Rejected, _) => ("rejected", None),
                (Outcome::Other, _) => ("fails otherwise", None),
                (Outcome::Unsupported, _) => ("unsupported", None),
            };
            if let Some((state, reference)) = change {
                let finding = store.ask(Query::Mark { id: finding.id.clone(), state, reference })?;
                report::write_in_state(&Entry { finding, analysis }, &self.state.folder()?)?;
            }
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
