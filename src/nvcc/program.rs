//! Runs a program that was built.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::Result;

use super::Recipe;
use crate::process::{Limits, Process, Runner, Workspace};
use crate::syntax::Source;
use crate::verdict::{Compiled, Verdict, classify_program};

/// A reduced program easily blocks for ever.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

pub(super) fn run(runner: &Runner, argv: &[String], inputs: &[Source], workspace: &Workspace) -> Result<Compiled> {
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
    process.env.push(("LD_LIBRARY_PATH".into(), format!("{}:{libraries}", workspace.path().display())));
    if process.argv.first().is_some_and(|program| program.starts_with("./") && !workspace.path().join(program).exists())
    {
        return Ok(Compiled { verdict: Verdict::Rejected, ..Compiled::default() });
    }
    let outcome = runner.with_limits(Limits { idle: IDLE_LIMIT, ..runner.limits }).run(&process)?;
    let verdict = classify_program(&outcome);
    Ok(Compiled { verdict, output: outcome.output, cpu: outcome.cpu, ..Compiled::default() })
}
