//! A user's build on this machine: the command that failed in it, and the commands that made its objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::call::{Call, CommandLine};
use super::command::own_variable;
use super::folder::NamedPaths;
use super::log::{FailedStep, Log, is_among};
use super::{UserCommand, database, read_text};

/// With Makefiles, CMake keeps the command of a device link in this file, beside its output.
const CMAKE_DEVICE_LINK: &str = "dlink.txt";
const MOST_STEPS_LISTED: usize = 10;

pub struct Build {
    log: Log,
    /// Where the user is, and where the log is.
    starts: Vec<PathBuf>,
    /// The compile_commands.json that the user named.
    database: Option<PathBuf>,
}

/// A compiler call, and the folder that its line starts in.
pub(super) struct Placed {
    pub call: Call,
    pub folder: PathBuf,
}

impl Build {
    /// `log` may be empty.
    pub fn new(log: &str, starts: Vec<PathBuf>, database: Option<PathBuf>) -> Self {
        Self { log: Log::parse(log, &own_variable), starts, database }
    }

    pub fn has_log(&self) -> bool {
        !self.log.commands.is_empty() || !self.log.failures.is_empty()
    }

    /// The first that looks like a crash, of those whose target or source has `wanted` in its name.
    pub fn failed_command(&self, wanted: Option<&str>) -> Result<UserCommand> {
        let failed = self.failed_steps()?;
        let is_wanted = |step: &&FailedStep| {
            let names = step.calls.iter().flat_map(Call::inputs).filter(|input| !input.ends_with(".a"));
            wanted.is_none_or(|wanted| names.chain(step.target.clone()).any(|name| name.contains(wanted)))
        };
        let Some(step) = failed.iter().find(is_wanted) else {
            bail!("no failed step has `{}` in its name; these failed: {}", wanted.unwrap_or_default(), listed(&failed));
        };
        tracing::info!("from the log: {}", step.name());
        if wanted.is_none() && failed.len() > 1 {
            tracing::info!("these failed too, and --step NAME takes one of them: {}", listed(&failed[1..]));
        }
        let folder = NamedPaths::of(&step.calls).locate(&self.likely(&step.folders))?;
        UserCommand::of(CommandLine { calls: step.calls.clone(), run: None }, &folder)
    }

    /// Each with its compiler call.
    fn failed_steps(&self) -> Result<Vec<FailedStep>> {
        let (mut shown, hidden): (Vec<_>, Vec<_>) =
            self.log.failures.iter().cloned().partition(|step| !step.calls.is_empty());
        for steps in hidden
            .into_iter()
            .filter(FailedStep::makes_an_object)
            .into_group_map_by(|step| step.folders.clone())
            .into_values()
        {
            shown.extend(self.with_commands(steps)?);
        }
        if !shown.is_empty() {
            return Ok(shown.into_iter().sorted_by_key(|step| (!step.looks_like_crash, step.line)).collect());
        }
        if let Some(last) = self.log.last_command() {
            tracing::info!("the log names no failed compile, so its last one is taken; a log needs standard error too");
            return Ok(vec![last]);
        }
        if self.log.failures.is_empty() {
            bail!(
                "the log shows no failed step and no call of nvcc; it needs standard error too, as in `make >log 2>&1`"
            );
        }
        bail!(
            "the log shows no call of nvcc for what failed: {}. If nvcc builds it, make the log with `make VERBOSE=1` \
             or `ninja -v`, or name a compile_commands.json with --compile-commands",
            listed(&self.log.failures)
        )
    }

    /// Those of these steps, which ran in the same folders, whose commands the build folder holds.
    fn with_commands(&self, steps: Vec<FailedStep>) -> Result<Vec<FailedStep>> {
        let likely = self.likely(&steps[0].folders);
        let target_of = |step: &FailedStep| PathBuf::from(step.target.as_deref().unwrap_or_default());
        let target_folder = target_of(&steps[0]).with_file_name("");
        let folder = NamedPaths::requiring(target_folder).locate(&likely)?;
        let known = self.database_calls(&folder)?;
        let with_command = |step: FailedStep| {
            let target = target_of(&step);
            let listed = known.iter().find(|placed| is_among(&target, &placed.call.outputs()));
            let (calls, folder) = match listed {
                Some(placed) => (vec![placed.call.clone()], placed.folder.clone()),
                None => cmake_device_link(&folder.join(&target))?,
            };
            Some(FailedStep { calls, folders: vec![folder.into()], ..step })
        };
        Ok(steps.into_iter().filter_map(with_command).collect())
    }

    /// A log names a folder as the build tool was given it, so perhaps from another.
    fn likely(&self, logged: &[Arc<Path>]) -> Vec<PathBuf> {
        let entered = logged
            .iter()
            .cartesian_product(&self.starts)
            .flat_map(|(folder, start)| start.ancestors().take(2).map(move |start| start.join(folder)));
        entered.chain(self.starts.iter().cloned()).unique().collect()
    }

    /// Those of the database that the user named, or else of the one in or above this folder.
    fn database_calls(&self, folder: &Path) -> Result<Vec<Placed>> {
        let found = || folder.ancestors().map(|above| above.join(database::FILE_NAME)).find(|path| path.is_file());
        let entries = self.database.clone().or_else(found).map_or(Ok(Vec::new()), |path| database::read(&path))?;
        let placed = entries.iter().flat_map(|entry| {
            let calls = entry.command_line().map_or(Vec::new(), |line| line.calls);
            calls.into_iter().map(|call| Placed { call, folder: entry.directory.clone() })
        });
        Ok(placed.collect())
    }

    /// All the calls known of the build that has a step in `folder`, each in every folder where it may have run.
    pub(super) fn calls(&self, folder: &Path) -> Result<Vec<Placed>> {
        let logged = self.log.commands.iter().rev().flat_map(|command| {
            let folders = self.likely(&command.folders).into_iter().chain([folder.to_owned()]).enumerate();
            folders
                .cartesian_product(&command.calls)
                .map(|((rank, folder), call)| (rank, Placed { call: call.clone(), folder }))
        });
        let logged = logged.sorted_by_key(|(rank, _)| *rank).map(|(_, placed)| placed);
        Ok(logged.chain(self.database_calls(folder)?).collect())
    }
}

/// Its calls, and their folder.
fn cmake_device_link(target: &Path) -> Option<(Vec<Call>, PathBuf)> {
    let line = CommandLine::parse(&read_text(&target.with_file_name(CMAKE_DEVICE_LINK)).ok()?, &own_variable).ok()?;
    let folder = target.ancestors().find(|above| above.ends_with("CMakeFiles"))?.parent()?;
    line.calls.iter().any(|call| is_among(target, &call.outputs())).then(|| (line.calls, folder.to_owned()))
}

fn listed(steps: &[FailedStep]) -> String {
    let more =
        steps.len().checked_sub(MOST_STEPS_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    steps.iter().take(MOST_STEPS_LISTED).map(FailedStep::name).chain(more).join(", ")
}
