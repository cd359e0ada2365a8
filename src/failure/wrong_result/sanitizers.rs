//! Asks the sanitizers whether a program has a fault of its own.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;

use crate::failure::{Compiler, Files, Input};
use crate::nvcc::Program;
use crate::process::{Limits, Runner, join, parallel_map};
use crate::syntax::Source;
use crate::verdict::Verdict;

const HOST_OPTIONS: [&str; 5] = ["-g", "-Xcompiler", "-fsanitize=address", "-Xcompiler", "-fsanitize=undefined"];
/// CUDA maps memory where the address sanitizer expects a gap. A leak changes no result.
const HOST_LAUNCHER: [&str; 1] = ["ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0"];
/// Each with the words without which a source gives it nothing to find.
const DEVICE_TOOLS: [(&str, &[&str]); 4] =
    [("memcheck", &[""]), ("racecheck", &["shared"]), ("initcheck", &[""]), ("synccheck", &["sync", "bar"])];
const SLOWDOWN: u32 = 10;
const LEAST_TIME: Duration = Duration::from_secs(60);
const SHOWN_LINES: usize = 8;

pub enum Sanitized {
    /// With the names of the sanitizers.
    Clean(Vec<String>),
    /// Which sanitizer says what.
    Fault(String),
}

pub fn sanitize(compiler: Compiler, input: Input, uses_gpu: bool) -> Result<Sanitized> {
    let may_find = |words: &[&str]| match input.files {
        Files::Folder(_) => true,
        Files::Sources(sources) => {
            let has = |word: &str| sources.iter().any(|source| source.text.contains(word));
            words.iter().any(|word| has(word)) || sources.iter().any(includes_a_library)
        }
    };
    let all_tools = DEVICE_TOOLS.iter().filter(|_| uses_gpu);
    let tools = all_tools.clone().filter(|(_, words)| compiler.extent.is_none() || may_find(words));
    let tools = tools.map(|(tool, _)| *tool).collect_vec();
    let limits = compiler.runner.limits;
    let runner = &compiler.runner.with_limits(Limits { cpu: LEAST_TIME.max(limits.cpu * SLOWDOWN), ..limits });
    let on_device = || {
        let has_lines = input.recipe.steps.iter().all(|step| step.has("-G"));
        let faults = |program: &Program| {
            parallel_map(compiler.jobs, &tools, |tool| device_fault(compiler, runner, program, tool))
        };
        let first = |program: &Program| Ok(faults(program)?.into_iter().flatten().next());
        if tools.is_empty() {
            Ok(None)
        } else {
            fault_of(compiler, input, if has_lines { &[] } else { &["-lineinfo"] }, first)
        }
    };
    let on_host = || fault_of(compiler, input, &HOST_OPTIONS, |program| host_fault(runner, program));
    let (on_device, on_host) = join(compiler.jobs, on_device, on_host)?;
    let device_names = uses_gpu.then(|| format!("compute-sanitizer ({})", all_tools.map(|(tool, _)| tool).join(", ")));
    let names = device_names.into_iter().chain(["the host's address and undefined-behaviour sanitizers".to_owned()]);
    Ok(on_device.or(on_host).map_or_else(|| Sanitized::Clean(names.collect()), Sanitized::Fault))
}

/// The standard library's headers hold no device code, and do not count.
fn includes_a_library(source: &Source) -> bool {
    let mut headers = source.text.lines().filter_map(|line| line.strip_prefix("#include"));
    headers.any(|header| ["/", "cuda", "cooperative", "\""].iter().any(|part| header.contains(part)))
}

/// What `check` says of the program, once that is built with more `options`.
fn fault_of(
    compiler: Compiler,
    input: Input,
    options: &[&str],
    check: impl Fn(&Program) -> Result<Option<String>>,
) -> Result<Option<String>> {
    let recipe = input.recipe.map(|step| step.with(options.iter().copied()));
    let (compiled, program) = compiler.build_program(input.under(&recipe))?;
    if compiled.verdict == Verdict::Pass {
        return check(&program);
    }
    ensure!(compiler.extent.is_some(), "the program does not build for the sanitizers:\n{}", compiled.output.trim());
    Ok(Some(compiled.output))
}

fn host_fault(runner: &Runner, program: &Program) -> Result<Option<String>> {
    let outcome = program.run_untraced(runner, &HOST_LAUNCHER.map(String::from))?;
    let is_report = |line: &&str| line.contains(": runtime error: ") || line.contains("ERROR: AddressSanitizer");
    let report = outcome.output.lines().skip_while(|line| !is_report(line)).take(SHOWN_LINES).join("\n");
    Ok((!report.is_empty()).then(|| format!("The host's sanitizers report:\n{report}")))
}

fn device_fault(compiler: Compiler, runner: &Runner, program: &Program, tool: &str) -> Result<Option<String>> {
    let beside_nvcc = compiler.fast.toolkit.nvcc.with_file_name("compute-sanitizer");
    let sanitizer = which::which(beside_nvcc).or_else(|_| which::which("compute-sanitizer")).context(
        "compute-sanitizer is needed to tell a fault of the program from one of the compiler, and is not on PATH; it comes with the CUDA toolkit",
    )?;
    let launcher = [&*sanitizer.to_string_lossy(), "--tool", tool, "--show-backtrace", "device"].map(String::from);
    match device_report(&program.run_untraced(runner, &launcher)?.output) {
        Ok(report) => Ok(report.map(|report| format!("compute-sanitizer's {tool} reports:\n{report}"))),
        // A candidate that it cannot finish is not vouched for.
        Err(error) if compiler.extent.is_some() => Ok(Some(error.to_string())),
        Err(error) => Err(error),
    }
}

fn device_report(output: &str) -> Result<Option<String>> {
    static SUMMARY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^=+ (?:ERROR|RACECHECK) SUMMARY: (\d+)").expect("a valid pattern"));
    // The program's last line may lack its end.
    let own = output.lines().filter_map(|line| Some(line.split_once("========= ")?.1));
    let report = own.filter(|line| !line.starts_with("COMPUTE-SANITIZER")).take(SHOWN_LINES).join("\n");
    match SUMMARY.captures(&output.replace("=========", "\n=")) {
        _ if report.contains("before first instrumented API call") => Ok(None),
        Some(summary) if !report.contains("not supported") => Ok((&summary[1] != "0").then_some(report)),
        _ => bail!("compute-sanitizer could not check the program:\n{report}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_summary_of_no_errors_is_clean() {
        let report = |rest: &str| device_report(&format!("========= COMPUTE-SANITIZER\n7{rest}"));
        assert_eq!(report("========= ERROR SUMMARY: 0 errors\n").unwrap(), None);
        let race =
            "\n========= Error: Race reported\n========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)\n";
        assert!(report(race).unwrap().unwrap().starts_with("Error: Race reported"));
        assert!(report("\n").is_err());
        assert!(report("\n========= Error: Device not supported\n========= ERROR SUMMARY: 1 error\n").is_err());
    }
}
