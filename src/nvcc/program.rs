//! Runs a program that was built.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Recipe;
use crate::process::{Limits, Outcome, Process, Runner, Workspace};
use crate::syntax::Source;
use crate::verdict::{Compiled, Run, Verdict, classify_program};

/// A reduced program easily blocks for ever.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// A program that has been built, in a folder of its own.
pub struct Program {
    pub(super) workspace: Workspace,
    pub(super) recipe: Recipe,
}

impl Program {
    pub fn folder(&self) -> &Path {
        self.workspace.path()
    }

    /// Gives no run for a program that crashes or passes a limit.
    pub fn run(&self, runner: &Runner) -> Result<(Compiled, Option<Run>)> {
        run(runner, self.recipe.run.as_deref().unwrap_or_default(), &self.recipe.inputs, &self.workspace)
    }

    /// For a sanitizer, which cannot work in a traced process. `launcher` may begin with assignments.
    pub fn run_untraced(&self, runner: &Runner, launcher: &[String]) -> Result<Outcome> {
        let (assignments, command) = Recipe::split_assignments(self.recipe.run.as_deref().unwrap_or_default());
        let argv = [assignments, launcher, command].concat();
        runner.run_untraced(&process(&argv, &self.recipe.inputs, &self.workspace)?)
    }
}

pub(super) fn run(
    runner: &Runner,
    argv: &[String],
    inputs: &[Source],
    workspace: &Workspace,
) -> Result<(Compiled, Option<Run>)> {
    let process = process(argv, inputs, workspace)?;
    if process.argv.first().is_some_and(|program| program.starts_with("./") && !workspace.path().join(program).exists())
    {
        return Ok((Compiled { verdict: Verdict::Rejected, ..Compiled::default() }, None));
    }
    let outcome = runner.with_limits(Limits { idle: IDLE_LIMIT, ..runner.limits }).run(&process)?;
    let verdict = classify_program(&outcome);
    let run = (verdict == Verdict::Pass).then(|| Run { status: outcome.status, output: outcome.output.clone() });
    Ok((Compiled { verdict, output: outcome.output, cpu: outcome.cpu, ..Compiled::default() }, run))
}

fn process(argv: &[String], inputs: &[Source], workspace: &Workspace) -> Result<Process> {
    for input in inputs {
        workspace.write(&input.name, &input.text)?;
        std::fs::set_permissions(workspace.path().join(&input.name), PermissionsExt::from_mode(0o700))?;
    }
    let (assignments, command) = Recipe::split_assignments(argv);
    let mut process = Process::new(command, workspace.path());
    let assignments = assignments.iter().filter_map(|word| word.split_once('='));
    process.env = assignments.map(|(name, value)| (name.into(), value.into())).collect();
    let given = process.env.iter().find(|(name, _)| name == "LD_LIBRARY_PATH").map(|(_, value)| value.clone());
    let libraries = given.or_else(|| std::env::var("LD_LIBRARY_PATH").ok()).unwrap_or_default();
    let here = workspace.path().display();
    let search_path = if libraries.is_empty() { here.to_string() } else { format!("{here}:{libraries}") };
    process.env.push(("LD_LIBRARY_PATH".into(), search_path));
    Ok(process)
}
