use std::process::ExitCode;

use anyhow::Result;

use super::DONE;
use super::options::StateOption;
use super::terminal::say;
use crate::report;
use crate::store::{Entry, Finding, Query};

/// Print the report on a finding
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada show 3fa2")]
pub struct Arguments {
    /// Its id, or the start of it
    id: String,
    #[command(flatten)]
    state: StateOption,
    /// Print report.json instead of report.md
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let wanted = if self.json { "report.json" } else { "report.md" };
        let mut store = self.state.existing()?;
        let entry: Entry = store.ask(Query::Entry(self.id))?;
        for file in report::files(&entry)?.iter().filter(|file| file.name == wanted) {
            say!("{}", file.text.trim_end());
        }
        // Beside the report, which is for readers who know nothing of this state.
        let own = &entry.finding;
        if let Some(original) = own.original() {
            tracing::info!("this is a duplicate of {original}; `ciccada mark {} new` parts them", own.id);
        }
        let related: Vec<Finding> = store.ask(Query::Related(own.id.clone()))?;
        for other in related.iter().filter(|other| own.original() != Some(&other.id)) {
            match other.original() {
                Some(original) => tracing::info!("{} is a duplicate of {original}: {}", other.id, other.title),
                None => tracing::info!("{} is another bug with the same signature", other.id),
            }
        }
        Ok(DONE)
    }
}
