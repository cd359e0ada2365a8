use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::options::toolkit_of;
use super::terminal::{say, warn_of_typography};
use super::{DONE, NEGATIVE};
use crate::campaign::parse_duration;
use crate::nvcc::{FastPath, UserCommand};
use crate::process::{Limits, Runner, Stop};
use crate::store::Finding;
use crate::triage::{Lab, Validity};
use crate::verdict::Verdict;

/// Say whether a command passes, has an ordinary error, or breaks the compiler (exit status 1)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada check -- nvcc -c -arch=sm_80 kernel.cu")]
pub struct Arguments {
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// What a bare `nvcc` means: a version, or the path of an nvcc
    #[arg(long, value_name = "T")]
    toolkit: Option<String>,
    #[command(flatten)]
    limits: LimitOptions,
    /// The command, as it stands in the build log
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct LimitOptions {
    /// The CPU time after which a tool counts as hung; large inputs get more
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = parse_duration)]
    hang_after: Duration,
    /// The memory at which a tool counts as blown up
    #[arg(long, value_name = "SIZE", default_value = "4GiB")]
    memory_limit: bytesize::ByteSize,
}

impl LimitOptions {
    pub fn limits(&self) -> Result<Limits> {
        anyhow::ensure!(self.hang_after >= Duration::from_secs(1), "--hang-after must be a second or more");
        anyhow::ensure!(self.memory_limit >= bytesize::ByteSize::mib(256), "--memory-limit must be 256MiB or more");
        Ok(Limits { cpu: self.hang_after, memory: self.memory_limit.as_u64(), ..Limits::default() })
    }
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let command = UserCommand::parse(&self.command, &std::env::current_dir()?)?;
        let (fast, recipe) = (FastPath::new(toolkit_of(&command, self.toolkit.as_deref())?), command.recipe(false)?);
        let runner = Runner { limits: self.limits.limits()?, stop: Stop::on_signals()?, confinement: None };
        let confirmed = match (Lab { fast: &fast, matrix: &[], runner: &runner, jobs: 1 }).reproduce(
            &recipe,
            &command.cwd,
            false,
        )? {
            Ok(confirmed) => confirmed,
            Err(compiled) => {
                let _ = std::io::stderr().write_all(compiled.output.as_bytes());
                if compiled.verdict == Verdict::Rejected {
                    warn_of_typography(command.sources());
                }
                say!(
                    "{}",
                    if self.json {
                        json!({ "verdict": compiled.verdict.name() }).to_string()
                    } else {
                        compiled.verdict.name().into()
                    }
                );
                return Ok(DONE);
            }
        };
        let _ = std::io::stderr().write_all(confirmed.compiled.output.as_bytes());
        let input = if confirmed.failure.after_errors { Validity::Invalid } else { Validity::Unknown };
        let finding = Finding::new(&confirmed.failure, fast.toolkit.build, input);
        match self.json {
            true => say!("{}", json!({ "verdict": "finding", "finding": finding, "stack": confirmed.failure.stack })),
            false => say!("finding {} ({}): {}", finding.id, finding.kind, finding.title),
        }
        Ok(NEGATIVE)
    }
}
