use std::process::ExitCode;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::json;

use super::DONE;
use super::options::{JobsOption, healthy_toolkits, local_gpu};
use super::terminal::{end_progress, progress, say};
use crate::known::{self, KnownBug, Status};

use crate::nvcc::Driver;
use crate::process::{Runner, Stop, parallel_map};
use crate::toolkit::Arch;

/// Say which of the known bugs that ciccada ships with a toolkit has
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada known --toolkit 13.5")]
pub struct Arguments {
    /// Try only these entries, and print their cases [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// A version, or the path of an nvcc [default: the one found]
    #[arg(long, value_name = "T")]
    toolkit: Option<String>,
    /// Also list the bugs that the toolkit does not have
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    jobs: JobsOption,
    /// Print every entry that was asked for, with its result, as a JSON array
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let named = |name: &String| {
            known::named(name).with_context(|| format!("the catalogue has no `{name}`; `ciccada known --all` lists it"))
        };
        let bugs: Vec<&KnownBug> = match self.names.is_empty() {
            true => known::catalogue().iter().collect(),
            false => self.names.iter().map(named).try_collect()?,
        };
        let toolkit = healthy_toolkits(self.toolkit.as_slice(), &[])?.remove(0);
        let driver = Driver { toolkit: &toolkit, runner: &Runner { stop: Stop::on_signals()?, ..Runner::default() } };
        let gpu = gpu_for(bugs.iter().copied());
        let statuses = parallel_map(self.jobs.count(), &bugs, |bug| {
            progress(|| format!("trying {}", bug.name));
            bug.try_with(driver, gpu)
        })?;
        end_progress();
        let results = bugs.iter().zip(&statuses);
        if self.json {
            say!("{}", json!(results.map(|(bug, status)| as_json(bug, status)).collect::<Result<Vec<_>>>()?));
            return Ok(DONE);
        }
        let is_listed = |status: &Status| self.all || !self.names.is_empty() || *status != Status::Works;
        for (bug, status) in results.filter(|(_, status)| is_listed(status)).sorted_by_key(|(_, status)| *status) {
            print_entry(bug, status)?;
            if !self.names.is_empty() {
                say!(
                    "{}\n{}\nnvcc {}\n",
                    bug.releases(),
                    bug.source.text,
                    bug.case().recipe.steps[0].words().join(" ")
                );
            }
        }
        let count = |wanted: Status| statuses.iter().filter(|status| **status == wanted).count();
        let (present, absent) = (count(Status::Fails), count(Status::Works));
        say!(
            "CUDA {} has {present} of {} known bugs; {absent} are absent, and {} could not be tried",
            toolkit.build,
            bugs.len(),
            bugs.len() - present - absent
        );
        Ok(DONE)
    }
}

/// The architecture of this machine's GPU, if it has one and an entry needs it.
pub(super) fn gpu_for<'a>(mut bugs: impl Iterator<Item = &'a KnownBug>) -> Option<Arch> {
    bugs.any(KnownBug::is_run).then(local_gpu)?.ok().map(|gpu| gpu.arch())
}

fn print_entry(bug: &KnownBug, status: &Status) -> Result<()> {
    say!("{:7}  {}  {}", status.name(), bug.name, bug.full_title());
    match (status, &bug.workaround) {
        (Status::Fails, Some(workaround)) => say!("         {}", workaround.advice),
        (Status::Untried(reason), _) => say!("         {reason}; it is known to fail on {}", bug.releases().failing()),
        _ => {}
    }
    Ok(())
}

fn as_json(bug: &KnownBug, status: &Status) -> Result<serde_json::Value> {
    let mut fields = serde_json::to_value(bug)?;
    fields["name"] = json!(bug.name);
    fields["source"] = json!(bug.source.text);
    fields["result"] = json!(status.name());
    if let Status::Untried(reason) = status {
        fields["reason"] = json!(reason);
    }
    Ok(fields)
}
