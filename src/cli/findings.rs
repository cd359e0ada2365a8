use std::process::ExitCode;

use anyhow::Result;

use super::DONE;
use super::options::{FilterOptions, StateOption};
use super::terminal::say;
use crate::service::Client;
use crate::store::{Filter, Finding, Since};

/// List the findings, those from valid input first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ciccada findings --stage ptxas\n  ciccada findings --since 24h")]
pub struct Arguments {
    #[command(flatten)]
    state: StateOption,
    #[command(flatten)]
    filter: FilterOptions,
    /// Only those first seen or back since a time (24h, 2027-01-31, 2027-01-31T22:00; UTC), or in builds after this one
    #[arg(long, value_name = "TIME|BUILD")]
    since: Option<Since>,
    /// Ask a service instead, with the token in CICCADA_TOKEN or in the state folder
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let list = |filter: Filter| match &self.server {
            Some(server) => Client::new(server, &self.state.folder()?)?.findings(&filter),
            None => self.state.findings(filter),
        };
        let mut findings = list(self.filter.filter())?;
        if let Some(since) = self.since {
            since.retain(&mut findings, &list(Filter::default())?)?;
        }
        match (self.json, findings.is_empty()) {
            (true, _) => say!("{}", serde_json::to_string(&findings)?),
            (false, true) => tracing::info!("no findings"),
            (false, false) => print_table(&findings)?,
        }
        Ok(DONE)
    }
}

pub fn print_table(findings: &[Finding]) -> Result<()> {
    let row = |cells: [&str; 8]| {
        format!(
            "{:12}  {:4}  {:14}  {:7}  {:9}  {:>6}  {:>6}  {}\n",
            cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6], cells[7]
        )
    };
    let mut table = row(["id", "CUDA", "kind", "input", "state", "hits", "tokens", "title"]);
    for Finding { id, toolkit, kind, input, state, hits, tokens, title, .. } in findings {
        let tokens = tokens.map_or("-".into(), |tokens| tokens.to_string());
        table += &row([
            id,
            &toolkit.to_string(),
            &kind.to_string(),
            &input.to_string(),
            &state.to_string(),
            &hits.to_string(),
            &tokens,
            title,
        ]);
    }
    if !findings.is_empty() {
        say!("{}", table.trim_end());
    }
    Ok(())
}
