use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::DONE;
use super::options::StateOption;
use super::terminal::say;
use crate::campaign::RuleRow;
use crate::generate::Grammar;
use crate::store::Query;

/// Show each rule's uses, its share of rejected programs and its findings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada rules --json")]
pub struct Arguments {
    #[command(flatten)]
    state: StateOption,
    /// A folder of .rules files that the campaign had
    #[arg(long, value_name = "DIR")]
    grammar: Vec<PathBuf>,
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let rows = RuleRow::all(&Grammar::load(&self.grammar)?, &self.state.existing()?.ask(Query::Rules)?);
        if self.json {
            say!("{}", serde_json::to_string(&rows)?);
            return Ok(DONE);
        }
        let mut table =
            format!("{:40} {:28} {:>9} {:>8} {:>6}  findings", "rule", "place", "uses", "rejected", "weight");
        for RuleRow { rule, place, uses, rejected_percent, weight, findings } in rows {
            table +=
                format!("\n{rule:40} {place:28} {uses:9} {rejected_percent:7.1}% {weight:6.2}  {}", findings.join(" "))
                    .trim_end();
        }
        say!("{table}");
        Ok(DONE)
    }
}
