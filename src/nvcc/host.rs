//! Asks the host compiler about a source without NVIDIA's front end in between.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::process::{Process, Runner, Workspace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostCheck {
    Errors,
    UndefinedBehaviour,
    /// Errors, by clang in place of the host compiler.
    Clang,
}

const CLANG: &str = "clang++";

pub fn has_clang() -> bool {
    which::which(CLANG).is_ok()
}

/// What `compiler`, a host compiler's command from a plan, prints for preprocessed CUDA text.
/// It ignores CUDA's attributes, so only launches have to go.
pub(super) fn check(
    runner: &Runner,
    compiler: &[String],
    text: &str,
    folder: &Path,
    check: HostCheck,
) -> Result<String> {
    static LAUNCH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<<<[^;]*?>>>").expect("a valid pattern"));
    const FILE: &str = "without-nvcc.cpp";
    std::fs::write(folder.join(FILE), LAUNCH.replace_all(text, "").as_bytes())?;
    let options = match check {
        HostCheck::Errors => "-fsyntax-only -w",
        HostCheck::Clang => "-fsyntax-only -w -fno-spell-checking -fno-caret-diagnostics -ferror-limit=100",
        // These warnings come from the optimizer.
        HostCheck::UndefinedBehaviour => {
            "-O2 -S -o /dev/null -Wuninitialized -Wnull-dereference -Wreturn-type -Warray-bounds"
        }
    };
    let is_clang = check == HostCheck::Clang;
    let is_of_language = |word: &&String| word.starts_with("-std=") || word.starts_with("-f") && !is_clang;
    let program = if is_clang { &[CLANG, "-std=gnu++17"][..] } else { &[compiler[0].as_str()] };
    let language = compiler.iter().skip(1).filter(is_of_language).map(String::as_str);
    let argv = program.iter().copied().chain(language).chain(options.split(' ')).chain(["-x", "c++", FILE]);
    Ok(runner.run(&Process::new(argv, folder))?.output)
}

/// The first line of the host compiler's `--version`.
pub fn host_compiler_version(runner: &Runner, compiler: &str) -> Result<String> {
    let workspace = Workspace::new()?;
    let outcome = runner.run(&Process::new([compiler, "--version"], workspace.path()))?;
    Ok(outcome.output.lines().next().unwrap_or_default().to_owned())
}

/// Builds `text` as plain C++ and runs it. Gives what it printed, as an error unless both went well.
pub fn run_on_host(runner: &Runner, compiler: &str, text: &str, options: &[&str]) -> Result<Result<String, String>> {
    let workspace = Workspace::new()?;
    workspace.write("main.cpp", text)?;
    // Exactly rounded arithmetic allows no fused multiply-add that the source does not ask for.
    let build = [compiler, "-std=c++20", "-w", "-ffp-contract=off", "main.cpp", "-o", "main"]
        .into_iter()
        .chain(options.iter().copied());
    let built = runner.run(&Process::new(build, workspace.path()))?;
    let last =
        if built.status == 0 { runner.run_untraced(&Process::new(["./main"], workspace.path()))? } else { built };
    Ok(if last.status == 0 { Ok(last.output) } else { Err(last.output) })
}
