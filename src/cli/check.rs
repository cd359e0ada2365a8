use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::comparison::{ComparisonOptions, comparison_lines};
use super::minimize::InputOptions;
use super::options::{StateOption, toolkit_of};
use super::terminal::{say, warn_of_typography};
use super::{DONE, NEGATIVE};
use crate::campaign::parse_duration;
use crate::failure::Observation;
use crate::nvcc::FastPath;
use crate::process::{Limits, Runner, Stop};
use crate::store::Finding;
use crate::triage::{Effort, Lab, Reproduced, Validity};
use crate::verdict::{Comparison, Verdict};

/// Say whether a command passes, has an ordinary error, or breaks the compiler (exit status 1)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada check -- nvcc -c -arch=sm_80 kernel.cu")]
pub struct Arguments {
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    comparison: ComparisonOptions,
    #[command(flatten)]
    limits: LimitOptions,
    #[command(flatten)]
    state: StateOption,
}

#[derive(clap::Args)]
pub struct LimitOptions {
    /// The CPU time after which a tool counts as hung; large inputs get more
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = parse_duration)]
    hang_after: Duration,
    /// The memory at which a tool counts as blown up [default: 4GiB, or half of a lower cgroup limit]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<bytesize::ByteSize>,
}

impl LimitOptions {
    pub fn limits(&self) -> Result<Limits> {
        anyhow::ensure!(self.hang_after >= Duration::from_secs(1), "--hang-after must be a second or more");
        let memory = self.memory_limit.map(|limit| limit.as_u64());
        anyhow::ensure!(memory.is_none_or(|bytes| bytes >= 256 << 20), "--memory-limit must be 256MiB or more");
        Ok(Limits { cpu: self.hang_after, memory: memory.unwrap_or(Limits::default().memory), ..Limits::default() })
    }
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let (command, _) = self
            .input
            .command()?
            .context("a source needs a command: give it after `--`, or give --compile-commands")?;
        let (fast, recipe) =
            (FastPath::new(toolkit_of(&command, self.input.toolkit.as_deref())?), command.recipe(self.input.run)?);
        let runner = Runner { limits: self.limits.limits()?, stop: Stop::on_signals()?, confinement: None };
        let (comparisons, references) = self.comparison.resolve(&fast.toolkit, self.input.run)?;
        let lab = Lab {
            references: &references,
            jobs: std::thread::available_parallelism()?.get(),
            ..Lab::new(&fast, &runner)
        };
        let confirmed = match lab.reproduce(&recipe, &command.cwd, Effort::Once, &comparisons)? {
            Reproduced::Failure(confirmed) => confirmed,
            Reproduced::NoFailure(seen) => {
                let Observation { compiled, explanation, cause } = *seen;
                let _ = std::io::stderr().write_all(compiled.output.as_bytes());
                if compiled.verdict == Verdict::Rejected {
                    warn_of_typography(command.sources());
                }
                if self.json {
                    let mut answer = json!({ "verdict": compiled.verdict.name() });
                    explanation.iter().for_each(|text| answer["explanation"] = json!(text));
                    cause.iter().for_each(|cause| answer["cause"] = json!(cause));
                    say!("{answer}");
                } else {
                    explanation.iter().for_each(|text| tracing::info!("{text}"));
                    say!("{}", compiled.verdict.name());
                }
                return Ok(DONE);
            }
        };
        let failure = &confirmed.failure;
        let _ = std::io::stderr().write_all(confirmed.compiled.output.as_bytes());
        let input = match &failure.comparison {
            Some(Comparison::AcceptedBy(_)) => Validity::Valid,
            _ if failure.after_errors => Validity::Invalid,
            _ => Validity::Unknown,
        };
        if !self.json {
            comparison_lines(failure).iter().for_each(|line| tracing::info!("{line}"));
        }
        let id = self.state.id_of(Lab::new(&fast, &runner), &command, &confirmed)?;
        let finding = Finding { id, ..Finding::new(failure, fast.toolkit.build, input) };
        match self.json {
            true => say!(
                "{}",
                json!({ "verdict": "finding", "finding": finding, "stack": failure.stack, "comparison": failure.comparison })
            ),
            false => say!("finding {} ({}): {}", finding.id, finding.kind, finding.title),
        }
        Ok(NEGATIVE)
    }
}
