//! Names the crash of a program that was built.

use super::classify::signal_name;
use super::{Failure, Kind, Phase, Stage, Verdict};
use crate::process::{Death, End, MAX_FRAMES, Outcome};

const EXIT_FUNCTIONS: [&str; 5] = ["exit", "__run_exit_handlers", "_dl_fini", "__cxa_finalize", "__GI_exit"];

/// A program that ends by itself passes, whatever its status; one that passes a limit counts as rejected.
pub fn classify_program(outcome: &Outcome) -> Verdict {
    let crashed = outcome.deaths.iter().find_map(|death| match death.end {
        End::Signal(signal) if !death.stack.is_empty() => Some((signal, death)),
        _ => None,
    });
    match crashed {
        Some((signal, death)) => {
            Verdict::Finding(Box::new(Failure { status: outcome.status, ..failure(signal, death) }))
        }
        None if outcome.deaths.iter().all(|death| matches!(death.end, End::Exit(..126))) => Verdict::Pass,
        None => Verdict::Rejected,
    }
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
