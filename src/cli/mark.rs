use std::process::ExitCode;

use anyhow::Result;

use super::DONE;
use super::options::StateOption;
use crate::store::{Finding, Query, State};

/// Set the state of a finding
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada mark 3fa2 reported 5012345")]
pub struct Arguments {
    /// Its id, or the start of it
    id: String,
    /// new, known, reported, duplicate, ignored or fixed
    status: State,
    /// The vendor's number if reported, the other finding's id if a duplicate, the release or build if fixed
    reference: Option<String>,
    #[command(flatten)]
    state: StateOption,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let mut store = self.state.existing()?;
        let finding: Finding = store.ask(Query::Mark { id: self.id, state: self.status, reference: self.reference })?;
        super::findings::print_table(&[finding])?;
        Ok(DONE)
    }
}
