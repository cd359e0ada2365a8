//! Asks the host compiler about a source without NVIDIA's front end in between.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use crate::process::{Outcome, Process, Runner, Workspace};
use crate::verdict::diagnostics;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HostCheck {
    Errors,
    /// Errors, and every extension of the language.
    Strict,
    UndefinedBehaviour,
    /// Errors, by clang in place of the host compiler.
    Clang,
}

pub struct Clang {
    pub program: String,
    pub major: u32,
    /// The first line of `--version`.
    pub version: String,
}

/// The newest on `PATH`. Distributions install the newer ones as `clang++-19` and so on.
pub fn clang() -> Option<&'static Clang> {
    static NEWEST: LazyLock<Option<Clang>> = LazyLock::new(|| {
        let numbered = (10..=40).rev().find_map(|major| which::which(format!("clang++-{major}")).ok());
        let found = numbered.into_iter().chain(which::which("clang++").ok()).filter_map(|path| {
            let program = path.to_str()?.to_owned();
            let version = host_compiler_version(&Runner::default(), &program).ok()?;
            let major = version.split_once("version ")?.1.split('.').next()?.parse().ok()?;
            Some(Clang { program, major, version })
        });
        found.max_by_key(|clang| clang.major)
    });
    NEWEST.as_ref()
}

/// Each launch becomes a call. The lines keep their numbers.
pub fn without_launches(text: &str) -> Cow<'_, str> {
    static LAUNCH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<<<[^;]*?>>>").expect("a valid pattern"));
    LAUNCH.replace_all(text, |launch: &Captures| "\n".repeat(launch[0].matches('\n').count()))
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
    const FILE: &str = "without-nvcc.cpp";
    std::fs::write(folder.join(FILE), without_launches(text).as_bytes())?;
    // g++ gets no `-w`, which would also switch off some errors, such as that for narrowing.
    let options = match check {
        HostCheck::Errors => "-fsyntax-only -Wno-attributes",
        HostCheck::Strict => "-fsyntax-only -Wno-attributes -pedantic-errors",
        HostCheck::Clang => "-fsyntax-only -w -fno-spell-checking -fno-caret-diagnostics -ferror-limit=0",
        // These warnings come from the optimizer.
        HostCheck::UndefinedBehaviour => {
            "-O2 -S -o /dev/null -Wno-attributes -Wuninitialized -Wnull-dereference -Wreturn-type -Warray-bounds"
        }
    };
    let clang = (check == HostCheck::Clang).then(clang).flatten();
    let is_of_language = |word: &&String| word.starts_with("-std=") || word.starts_with("-f") && clang.is_none();
    let program = clang.map_or(vec![compiler[0].as_str()], |clang| vec![&clang.program, "-std=gnu++17"]);
    let language = compiler.iter().skip(1).filter(is_of_language).map(String::as_str);
    let argv = program.into_iter().chain(language).chain(options.split(' ')).chain(["-x", "c++", FILE]);
    let Outcome { status, mut output, .. } = runner.run(&Process::new(argv, folder))?;
    // A compiler that crashed or did not start has accepted nothing.
    if status != 0 && !diagnostics(&output).iter().any(|found| found.is_error) {
        output.push_str(&format!("\n{FILE}:0: error: the compiler ended with status {status}\n"));
    }
    Ok(output)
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
    let build = [compiler, "-std=c++20", "-ffp-contract=off", "main.cpp", "-o", "main"]
        .into_iter()
        .chain(options.iter().copied());
    let built = runner.run(&Process::new(build, workspace.path()))?;
    let last =
        if built.status == 0 { runner.run_untraced(&Process::new(["./main"], workspace.path()))? } else { built };
    Ok(if last.status == 0 { Ok(last.output) } else { Err(last.output) })
}
