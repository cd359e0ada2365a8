use std::process::ExitCode;

use anyhow::Result;

use super::DONE;
use super::options::StateOption;
use super::terminal::say;
use crate::report;
use crate::store::Query;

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
        for file in report::files(&self.state.existing()?.ask(Query::Entry(self.id))?)?
            .iter()
            .filter(|file| file.name == wanted)
        {
            say!("{}", file.text.trim_end());
        }
        Ok(DONE)
    }
}
