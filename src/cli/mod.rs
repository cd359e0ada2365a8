//! The commands, one to a file: parse, call, print.

mod bundle;
mod catalogue;
mod check;
mod comparison;
mod export;
mod findings;
mod fuzz;
mod generate;
mod import;
mod known;
mod manual;
mod mark;
mod minimize;
mod options;
mod recheck;
mod requeue;
mod rules;
mod serve;
mod show;
mod standing;
mod submit;
mod terminal;
mod toolkit;
mod worker;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Fuzzes NVIDIA's CUDA compiler, and minimizes what breaks it.
#[derive(Parser)]
#[command(
    name = "ciccada",
    version,
    max_term_width = 100,
    after_help = "Example:\n  ciccada minimize -- nvcc -c -arch=sm_80 crash.cu"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Say what each step does
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Fuzz(fuzz::Arguments),
    Generate(generate::Arguments),
    Check(check::Arguments),
    Minimize(minimize::Arguments),
    Known(known::Arguments),
    Findings(findings::Arguments),
    Show(show::Arguments),
    Mark(mark::Arguments),
    Export(export::Arguments),
    Import(import::Arguments),
    Recheck(recheck::Arguments),
    Requeue(requeue::Arguments),
    Rules(rules::Arguments),
    Catalogue(catalogue::Arguments),
    Toolkit(toolkit::Arguments),
    Serve(serve::Arguments),
    Submit(submit::Arguments),
    Worker(worker::Arguments),
    Bundle(bundle::Arguments),
    Completions(manual::Completions),
    Man(manual::Man),
    #[command(name = crate::execute::gpu::SUBCOMMAND, hide = true)]
    GpuRunner,
}

/// The exit status for a finding of `check`, or for nothing to minimize.
const NEGATIVE: ExitCode = ExitCode::FAILURE;
const DONE: ExitCode = ExitCode::SUCCESS;
/// A wrong call or a broken environment.
const BROKEN: u8 = 2;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::start_logging(cli.verbose);
    let result = run(cli.command);
    crate::nvcc::FastPath::rest();
    result.unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, is no error.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return DONE;
        }
        tracing::error!("{error:#}");
        ExitCode::from(BROKEN)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Fuzz(arguments) => arguments.run(),
        Command::Generate(arguments) => arguments.run(),
        Command::Check(arguments) => arguments.run(),
        Command::Minimize(arguments) => arguments.run(),
        Command::Known(arguments) => arguments.run(),
        Command::Findings(arguments) => arguments.run(),
        Command::Show(arguments) => arguments.run(),
        Command::Mark(arguments) => arguments.run(),
        Command::Export(arguments) => arguments.run(),
        Command::Import(arguments) => arguments.run(),
        Command::Recheck(arguments) => arguments.run(),
        Command::Requeue(arguments) => arguments.run(),
        Command::Rules(arguments) => arguments.run(),
        Command::Catalogue(arguments) => arguments.run(),
        Command::Toolkit(arguments) => arguments.run(),
        Command::Serve(arguments) => arguments.run(),
        Command::Submit(arguments) => arguments.run(),
        Command::Worker(arguments) => arguments.run(),
        Command::Bundle(arguments) => arguments.run(),
        Command::Completions(arguments) => arguments.run(),
        Command::Man(arguments) => arguments.run(),
        Command::GpuRunner => crate::execute::gpu::serve().map(|()| DONE),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help =
                command.get_after_help().unwrap_or_else(|| panic!("{} has no example", command.get_name())).to_string();
            for example in help.lines().skip(1) {
                let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
