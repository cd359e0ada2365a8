//! Asks the sanitizers whether a program has a fault of its own.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;

use crate::failure::{Compiler, Files, Input};
use crate::process::{Limits, parallel_map};
use crate::verdict::Verdict;

const HOST_OPTIONS: [&str; 6] =
    ["-g", "-Xcompiler", "-fsanitize=address", "-Xcompiler", "-fsanitize=undefined", "-lineinfo"];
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
            has("#include") || words.iter().any(|word| has(word))
        }
    };
    let tools = DEVICE_TOOLS.iter().filter(|_| uses_gpu);
    let asked = tools.clone().filter(|(_, words)| compiler.extent.is_none() || may_find(words));
    let asked = asked.map(|(tool, _)| Some(*tool)).chain([None]).collect_vec();
    let faults = parallel_map(compiler.jobs, &asked, |tool| fault_under(compiler, input, *tool))?;
    let names = tools.map(|(tool, _)| format!("compute-sanitizer's {tool}"));
    let names = names.chain(["-fsanitize=address,undefined on the host".to_owned()]);
    Ok(faults.into_iter().flatten().next().map_or_else(|| Sanitized::Clean(names.collect()), Sanitized::Fault))
}

/// `tool` is one of compute-sanitizer's, or `None` for the host's sanitizers.
fn fault_under(compiler: Compiler, input: Input, tool: Option<&str>) -> Result<Option<String>> {
    let options = if tool.is_some() { &["-lineinfo"][..] } else { &HOST_OPTIONS };
    let recipe = input
        .recipe
        .map(|step| step.with(options.iter().copied().filter(|word| *word != "-lineinfo" || !step.has("-G"))));
    let (compiled, program) = compiler.build_program(input.under(&recipe))?;
    if compiled.verdict != Verdict::Pass {
        ensure!(
            compiler.extent.is_some(),
            "the program does not build for the sanitizers:\n{}",
            compiled.output.trim()
        );
        return Ok(Some(compiled.output));
    }
    let limits = compiler.runner.limits;
    let runner = compiler.runner.with_limits(Limits { cpu: LEAST_TIME.max(limits.cpu * SLOWDOWN), ..limits });
    let Some(tool) = tool else {
        let outcome = program.run_untraced(&runner, &HOST_LAUNCHER.map(String::from))?;
        let is_report = |line: &&str| line.contains(": runtime error: ") || line.contains("ERROR: AddressSanitizer");
        let report = outcome.output.lines().skip_while(|line| !is_report(line)).take(SHOWN_LINES).join("\n");
        return Ok((!report.is_empty()).then(|| format!("The host's sanitizers report:\n{report}")));
    };
    let beside_nvcc = compiler.fast.toolkit.nvcc.with_file_name("compute-sanitizer");
    let sanitizer = which::which(beside_nvcc).or_else(|_| which::which("compute-sanitizer")).context(
        "compute-sanitizer is needed to tell a fault of the program from one of the compiler, and is not on PATH; it comes with the CUDA toolkit",
    )?;
    let launcher = [&*sanitizer.to_string_lossy(), "--tool", tool, "--show-backtrace", "device"].map(String::from);
    match device_report(&program.run_untraced(&runner, &launcher)?.output) {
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
