use std::process::ExitCode;

use anyhow::Result;

use super::DONE;
use super::options::StateOption;
use super::terminal::say;
use crate::store::{Finding, Query};

/// Have the running campaign, or the next one, minimize findings again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada requeue 3fa2")]
pub struct Arguments {
    /// Ids of findings, or their starts [default: all that are not reduced]
    ids: Vec<String>,
    #[command(flatten)]
    state: StateOption,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let findings: Vec<Finding> = self.state.existing()?.ask(Query::Requeue(self.ids))?;
        super::findings::print_table(&findings)?;
        say!("{} findings wait to be minimized", findings.len());
        Ok(DONE)
    }
}
