//! Decides whether a failed run is an ordinary error, a compiler bug, or a fault of the machine.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use nix::sys::signal::Signal;
use regex::Regex;

use super::signature::{CRASH_FRAMES, MESSAGE_FRAMES, busy_site, crash_site, hot_path, normalize};
use super::{Diagnostic, Failure, Kind, Stage, Verdict, diagnostics};
use crate::process::{Death, DiskFull, End, MAX_FRAMES, Outcome};

/// What a verdict may need beyond the run itself. Both cost something, so they are asked for only then.
pub trait Evidence {
    /// The PTX that ptxas refused, if cicc wrote it.
    fn generated_ptx(&self, ptxas: &Death) -> Option<String>;
    /// What the host compiler says of the source before NVIDIA's front end rewrote it.
    fn host_compiler_alone(&self) -> Result<Option<String>>;
}

/// Each matches from the start of a line or message, so that quoted source cannot pose as one.
/// `text` identifies the bug; where it is absent, the stack must.
const INTERNAL_ERRORS: [&str; 9] = [
    r#"[Ii]nternal error: (?<text>assertion failed.*)"#,
    r#"(?:[Ee]rror: )?Internal Compiler Error \(codegen\): "?(?<text>[^"]*)"#,
    r"(?:ptxas|nvlink|fatbinary) (?:.*, line \d+; )?(?:fatal|error) *: \(C\d+\) Internal compiler error",
    r"(?:ptxas|nvlink|fatbinary) (?:.*, line \d+; )?(?:fatal|error) *: Internal error:? ?(?<text>.*)",
    r"(?:ptxas|nvlink) (?:.*, line \d+; )?(?:fatal|error) *: (?<text>\(C7308\) .*)",
    r"(?:[Ee]rror: )?(?<text>LLVM ERROR: .*)",
    r"(?:<unnamed>: |[Ee]rror: )*(?<text>parse [A-Z].*)",
    r"internal compiler error: (?:Segmentation fault|(?<text>.*))",
    r"[Ii]nternal error: (?<text>.*)",
];
const STUB_FUNCTIONS: [(&str, &str); 2] = [
    ("__device_stub__", "the kernel's name in its launch stub"),
    ("__nv_cudaEntityRegisterCallback", "a name in the stub that registers it"),
];
/// A check inside ptxas that does not call itself an internal error.
const FAILED_CHECK: &str = "(C7308)";
const BROKEN_MODULE: &str = "Broken module found";

pub fn classify(outcome: &Outcome, evidence: &dyn Evidence) -> Result<Verdict> {
    if outcome.status == 0 {
        return Ok(Verdict::Pass);
    }
    check_environment(outcome)?;
    // Where no tool with a stage has failed, the first to fail is the cause, and the others only pass that on.
    let staged = outcome.deaths.iter().find_map(|death| Some((Stage::of_tool(&death.tool)?, death)));
    let Some((stage, death)) = staged.or(outcome.deaths.first().map(|death| (Stage::Nvcc, death))) else {
        return Ok(Verdict::Rejected);
    };
    let errors: Vec<Diagnostic> = diagnostics(&outcome.output).into_iter().filter(|found| found.is_error).collect();
    let exhaustion = |kind, symptom| {
        let path: Vec<_> = hot_path(&death.samples).into_iter().rev().collect();
        Some(Failure::new(stage, kind, with_tool(symptom, stage, death), busy_site(&death.samples)).with_stack(&path))
    };
    let failure = match death.end {
        End::OverCpuLimit => exhaustion(Kind::Hang, "does not finish"),
        End::OverMemoryLimit => exhaustion(Kind::OutOfMemory, "runs out of memory"),
        End::OverOutputLimit | End::Stalled => None,
        End::Signal(_) | End::Exit(_) => {
            match internal_error(stage, death, &outcome.output).or_else(|| crash(stage, death)) {
                Some(failure) => Some(failure.with_stack(&death.stack)),
                None => bad_output(stage, death, &errors, &outcome.output, evidence)?,
            }
        }
    };
    Ok(failure.map_or(Verdict::Rejected, |failure| {
        let is_ordinary = |error: &Diagnostic| {
            let message = error
                .message
                .strip_prefix("(C")
                .and_then(|rest| rest.split_once(") "))
                .map_or(&*error.message, |(_, rest)| rest);
            !message.to_lowercase().starts_with("internal")
                && !error.message.contains(BROKEN_MODULE)
                && !error.message.starts_with(FAILED_CHECK)
        };
        let tool_error = outcome.output.lines().any(|line| line.starts_with("nvlink error"));
        let after_errors = failure.kind != Kind::BadOutput && (errors.iter().any(is_ordinary) || tool_error);
        let arch = super::rejection::target_of(&death.argv);
        Verdict::Finding(Box::new(Failure { status: outcome.status, arch, after_errors, ..failure }))
    }))
}

fn check_environment(outcome: &Outcome) -> Result<()> {
    for death in &outcome.deaths {
        match death.end {
            end if end.is_from_outside() || matches!(end, End::Signal(libc::SIGXCPU | libc::SIGXFSZ)) => {
                bail!("{} was killed from outside, perhaps by the system for lack of memory", death.tool)
            }
            End::Stalled => bail!("{} is waiting for something and uses no CPU time", death.tool),
            End::Exit(126 | 127) => bail!("the toolkit or host compiler is incomplete: {}", outcome.output.trim()),
            _ => {}
        }
    }
    let mut unquoted = outcome
        .output
        .lines()
        .filter(|line| !line.starts_with(' ') && !line.contains("static assert") && !line.contains("#error"));
    if unquoted.any(|line| line.contains("No space left on device") || line.contains("Disk quota exceeded")) {
        bail!(DiskFull::of_scratch());
    }
    Ok(())
}

fn internal_error(stage: Stage, death: &Death, output: &str) -> Option<Failure> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:\S.*?(?:\(\d+\)|:\d+:\d+)|cc1plus|At end of source): ").expect("a valid pattern")
    });
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        INTERNAL_ERRORS.iter().map(|pattern| Regex::new(&format!("^{pattern}")).expect("a valid pattern")).collect()
    });
    let messages = || output.lines().map(|line| &line[PLACE.find(line).map_or(0, |place| place.end())..]);
    let found = PATTERNS.iter().find_map(|pattern| messages().find_map(|message| pattern.captures(message)));
    let Some(found) = found else { return verifier_failure(stage, output) };
    // nvlink names its target only when there are several.
    let text =
        found.name("text").and_then(|text| text.as_str().split(" (target: ").next()).filter(|text| !text.is_empty());
    // The front end aborts after an assertion. Without that, the words are a static_assert's.
    if found[0].starts_with(['I', 'i']) && !found[0].contains("ompiler") && matches!(death.end, End::Exit(1 | 2)) {
        return None;
    }
    if text.is_some_and(|text| text.contains("verifying"))
        && let Some(failure) = verifier_failure(stage, output)
    {
        return Some(failure);
    }
    let (symptom, marker, frames) = match text {
        // What it quotes is ptxas's own complaint, and none of the user's names.
        Some(text) if text.starts_with(FAILED_CHECK) => {
            (normalize(&text.replace('"', "")), FAILED_CHECK.into(), Vec::new())
        }
        Some(text) => {
            let (symptom, marker) = assertion(text).unwrap_or_else(|| (normalize(text), fixed_part(text)));
            (symptom, marker, Vec::new())
        }
        None => {
            let words = found[0].rsplit(" : ").next().unwrap_or_default().trim();
            let depth = if stage == Stage::Host { CRASH_FRAMES } else { MESSAGE_FRAMES };
            (words.to_owned(), words.to_owned(), crash_site(&death.stack, depth))
        }
    };
    Some(Failure { marker: Some(marker), ..Failure::new(stage, Kind::InternalError, symptom, frames) })
}

/// Line numbers move with each release; file and function stay.
fn assertion(text: &str) -> Option<(String, String)> {
    static SITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w.]+\.[ch])"?, line \d+(?: in (\w+))?"#).expect("a valid pattern"));
    let site = SITE.captures(text)?;
    Some(match site.get(2) {
        Some(function) => {
            (format!("assertion failed in {} ({})", function.as_str(), &site[1]), function.as_str().to_owned())
        }
        None => (format!("assertion failed at {}", site[0].replace('"', "")), site[0].to_owned()),
    })
}

/// The verifier states its complaint, quotes the IR, and then gives up.
fn verifier_failure(stage: Stage, output: &str) -> Option<Failure> {
    static NOT_A_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:$|\s|Remark:|\S.*\(\d+\): (?:warning|note|remark)|nvcc |ptxas |#)").expect("a valid pattern")
    });
    let gives_up = |line: &str| {
        !line.starts_with(' ')
            && !line.contains("static assert")
            && (line.contains(BROKEN_MODULE) || line.contains("error in verifying"))
    };
    let last = output.lines().find(|line| gives_up(line))?;
    let complaint = output.lines().find(|line| !NOT_A_COMPLAINT.is_match(line)).unwrap_or(last);
    let complaint = complaint.rsplit("rror: ").next().unwrap_or(complaint);
    let symptom = format!("IR verifier: {}", normalize(complaint));
    Some(Failure {
        marker: Some(fixed_part(complaint)),
        ..Failure::new(stage, Kind::InternalError, symptom, Vec::new())
    })
}

fn crash(stage: Stage, death: &Death) -> Option<Failure> {
    // clang and ptxas catch the signal and exit; they have crashed all the same.
    let caught = death.was_signalled && death.end != End::Exit(1) && death.end != End::Exit(2);
    let symptom = match death.end {
        End::Signal(libc::SIGPIPE) => return None,
        End::Signal(_) if death.stack.len() >= MAX_FRAMES => "stack overflow",
        End::Signal(number) => signal_name(number),
        _ if caught => "a caught fatal signal",
        _ => return None,
    };
    // A trap is a check that was put there on purpose, so its place alone names the bug.
    let depth = if death.end == End::Signal(libc::SIGILL) { 1 } else { CRASH_FRAMES };
    Some(Failure::new(stage, Kind::Signal, with_tool(symptom, stage, death), crash_site(&death.stack, depth)))
}

/// A tool without a stage of its own is named in the symptom.
fn with_tool(symptom: &str, stage: Stage, death: &Death) -> String {
    if stage == Stage::Nvcc && death.tool != "nvcc" { format!("{} {symptom}", death.tool) } else { symptom.into() }
}

pub(super) fn signal_name(number: i32) -> &'static str {
    Signal::try_from(number).map_or("a real-time signal", Signal::as_str)
}

fn bad_output(
    stage: Stage,
    death: &Death,
    errors: &[Diagnostic],
    output: &str,
    evidence: &dyn Evidence,
) -> Result<Option<Failure>> {
    let Some(error) = errors.first() else { return Ok(None) };
    let what = match stage {
        Stage::Ptxas if evidence.generated_ptx(death).is_some_and(|ptx| is_ciccs_fault(&ptx, error)) => "cicc's PTX",
        Stage::Host
            if death.argv.iter().any(|word| word.contains(".cudafe1.")) && !error.message.contains("-Werror") =>
        {
            let is_repeated = |alone: String| {
                diagnostics(&alone)
                    .iter()
                    .any(|other| other.is_error && (other.line == error.line || other.message == error.message))
            };
            if !error.file.contains(".cudafe1.stub") && evidence.host_compiler_alone()?.is_none_or(is_repeated) {
                return Ok(None);
            }
            "generated host code"
        }
        _ => return Ok(None),
    };
    // The token that a parse error stops at is the only thing that tells two of them apart.
    let is_near_punctuation = error.message.starts_with("Parsing error")
        && error.message.split('\'').nth(1).is_some_and(|near| near.len() == 1);
    // Whatever a stub gets wrong in spelling a name, the message depends on the name.
    let before = output.lines().take_while(|line| !line.contains(&error.message));
    let function =
        before.filter_map(|line| line.split_once(": In function 'void ")).last().map_or("", |(_, name)| name);
    let message = match STUB_FUNCTIONS.iter().find(|(start, _)| function.starts_with(start)) {
        _ if is_near_punctuation => error.message.clone(),
        Some((_, what)) => (*what).into(),
        None => normalize(&error.message),
    };
    let failure = Failure::new(stage, Kind::BadOutput, format!("rejects {what}: {message}"), Vec::new());
    Ok(Some(Failure { marker: Some(fixed_part(&error.message)), ..failure }))
}

fn is_ciccs_fault(ptx: &str, error: &Diagnostic) -> bool {
    const MEANT_FOR_THE_USER: [&str; 7] =
        ["requires", "not supported", "Not supported", "exceed", "too much", "overflowed", "Unresolved extern"];
    let (mut in_asm, mut follows_asm, mut asm_braces) = (false, false, 0);
    for line in ptx.lines().take(error.line.saturating_sub(1)).map(str::trim) {
        match line {
            "// begin inline asm" => in_asm = true,
            "// end inline asm" => (in_asm, follows_asm) = (false, true),
            _ if in_asm => asm_braces += line.matches('{').count() as i64 - line.matches('}').count() as i64,
            _ => follows_asm &= line.is_empty() || line.starts_with("//") || line.starts_with(".loc"),
        }
    }
    // Assembly that lacks its `;` or `}` is refused at some later line of cicc's.
    let is_users_syntax = asm_braces != 0 || follows_asm && error.message.starts_with("Parsing error");
    !in_asm && !is_users_syntax && !MEANT_FOR_THE_USER.iter().any(|words| error.message.contains(words))
}

/// The longest stretch of a message that does not vary with the input.
pub(super) fn fixed_part(message: &str) -> String {
    let fixed = normalize(message);
    let pieces = fixed.split('_').map(str::trim).filter(|piece| message.contains(piece));
    pieces.max_by_key(|piece| piece.len()).unwrap_or_default().to_owned()
}
