//! Runs a program that was built, and names its crash.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::Result;

use super::classify::signal_name;
use super::process::MAX_FRAMES;
use super::{Compiled, Death, End, Failure, Kind, Limits, Phase, Process, Recipe, Runner, Stage, Verdict, Workspace};
use crate::syntax::Source;

/// A reduced program easily blocks for ever.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
const EXIT_FUNCTIONS: [&str; 5] = ["exit", "__run_exit_handlers", "_dl_fini", "__cxa_finalize", "__GI_exit"];

/// A program that ends by itself passes, whatever its status; one that passes a limit counts as rejected.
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
    let crashed = outcome.deaths.iter().find_map(|death| match death.end {
        End::Signal(signal) if !death.stack.is_empty() => Some((signal, death)),
        _ => None,
    });
    let verdict = match crashed {
        Some((signal, death)) => {
            Verdict::Finding(Box::new(Failure { status: outcome.status, ..failure(signal, death) }))
        }
        None if outcome.deaths.iter().all(|death| matches!(death.end, End::Exit(..126))) => Verdict::Pass,
        None => Verdict::Rejected,
    };
    Ok(Compiled { verdict, output: outcome.output, cpu: outcome.cpu, ..Compiled::default() })
}

fn failure(signal: i32, death: &Death) -> Failure {
    let phase = phase(death);
    let what = match death.stack.first() {
        _ if death.stack.len() >= MAX_FRAMES => "stack overflow".into(),
        Some(top) if top.module.is_empty() => format!("{} calling a bad pointer", signal_name(signal)),
        _ => signal_name(signal).into(),
    };
    let own = death.stack.iter().filter(|frame| !frame.is_in_system_library());
    let frames = own.filter_map(|frame| frame.symbol.as_deref()).take(1).map(String::from).collect();
    Failure {
        phase: Some(phase),
        ..Failure::new(Stage::Program, Kind::Signal, format!("{what} ({phase})"), frames).with_stack(&death.stack)
    }
}

fn phase(death: &Death) -> Phase {
    let symbols: Vec<&str> = death.stack.iter().map(|frame| frame.symbol.as_deref().unwrap_or_default()).collect();
    // glibc calls main through a helper of its own, and initializers directly or from the loader.
    let start = symbols.iter().rposition(|symbol| symbol.starts_with("__libc_start_main"));
    let callee = start.and_then(|at| death.stack.get(at.checked_sub(1)?));
    let under_main_helper = callee
        .is_some_and(|frame| frame.is_in_system_library() || frame.symbol.as_deref() == Some("__libc_start_call_main"));
    if symbols.iter().any(|symbol| EXIT_FUNCTIONS.contains(symbol)) {
        Phase::AtExit
    } else if under_main_helper || symbols.contains(&"main") || !death.in_main_thread || death.stack.len() >= MAX_FRAMES
    {
        Phase::Main
    } else {
        Phase::BeforeMain
    }
}
