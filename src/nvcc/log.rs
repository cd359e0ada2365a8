//! Reads the log of a build: which steps failed, and which compiler commands it shows. Nothing here reads a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::call::{Call, CommandLine};
use super::shell::Environment;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"));
/// What comes before a line: indentation, a time stamp, Docker's step, Ninja's count, or a shell's prompt.
static MARGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:\s+|\S*\d\d:\d\d:\d\d\S* |(?:#\d+ )?\d+\.\d+ |\[\d+/\d+\] |(?:[^\s#]\S*)?\$ |\++ )*")
});
static FOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:make|ninja)(\[\d+\])?: (Entering|Leaving) directory [`'‘](.*)['’]"));
static NINJA_FAILED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^FAILED: (?:\[code=\d+\] )?(.*)"));
static MAKE_FAILED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"make(\[\d+\])?: \*\*\* \[(?:.*:\d+: |<builtin>: )?(.*)\] [A-Z]"));
static NINJA_GOES_ON: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\d+/\d+\] |ninja: |FAILED: "));
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)internal (?:compiler )?error|segmentation fault|died (?:due to|with)|^aborted|LLVM ERROR|\.cudafe1\.|^ptxas .*tmpxft.*, line \d+; |(?:Error |code=)1[3-9]\d\b",
    )
});
/// Triton says this before the ptxas command that failed.
const TRITON_FAILED: &str = "Repro command:";
const COMPILERS: [&str; 3] = ["nvcc", "ptxas", "clang"];
/// Parallel builds have several folders open. Only so many are kept for each command.
const MOST_OPEN_FOLDERS: usize = 64;
/// Later ones are passed over.
const MOST_FAILURES: usize = 200;

#[derive(Clone, Debug)]
pub struct LoggedCommand {
    pub calls: Vec<Call>,
    /// Those that the build had entered, the likeliest first.
    pub folders: Vec<Arc<Path>>,
    outputs: Vec<PathBuf>,
    line: usize,
}

#[derive(Clone, Debug)]
pub struct FailedStep {
    /// The file that it was to make, if the log says.
    pub target: Option<String>,
    /// Empty if the log shows no compiler call for it.
    pub calls: Vec<Call>,
    pub folders: Vec<Arc<Path>>,
    /// Whether what it printed looks like more than an ordinary error.
    pub looks_like_crash: bool,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Log {
    pub commands: Vec<LoggedCommand>,
    /// Those with a compiler call come first, and of them the crashes.
    pub failures: Vec<FailedStep>,
}

impl Log {
    pub fn parse(text: &str, environment: Environment) -> Self {
        let text =
            COLOUR.replace_all(text.trim_start_matches('\u{feff}'), "").replace("\r\n", "\n").replace('\r', "\n");
        let raw = text.lines().collect_vec();
        let lines = raw.iter().map(|line| &line[MARGIN.find(line).map_or(0, |margin| margin.end())..]).collect_vec();
        let (mut log, mut open) = (Self::default(), Vec::<Arc<Path>>::new());
        let (mut statement, mut start, mut last_failure) = (String::new(), 0, 0);
        // Ninja names the step first and then shows its command, so its failures are read afterwards.
        let mut ninja_failures = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            if statement.is_empty() {
                start = at;
            }
            statement.push_str(line);
            if let Some(found) = FOLDER.captures(line) {
                if &found[2] == "Entering" {
                    open.insert(0, Path::new(&found[3]).into());
                    open.truncate(MOST_OPEN_FOLDERS);
                } else if let Some(left) = open.iter().position(|folder| **folder == *Path::new(&found[3])) {
                    open.remove(left);
                }
            } else if log.failures.len() + ninja_failures.len() > MOST_FAILURES {
                break;
            } else if let Some(found) = NINJA_FAILED.captures(line) {
                ninja_failures.push((at, found[1].trim().to_owned(), open.clone()));
            } else if let Some(found) = MAKE_FAILED.captures(line).filter(|_| !was_stopped(line)) {
                let level = found.get(1).map(|level| level.as_str());
                let folders = folder_left(&lines[at..], level).into_iter().chain(open.clone()).unique().collect();
                log.add_make_failure(&found[2], folders, &lines[..=at], last_failure);
                last_failure = at + 1;
            } else if line.trim_end().ends_with('\\') {
                statement.push('\n');
                continue;
            } else if let Some(calls) = compiler_calls(&statement, environment) {
                let outputs = calls.iter().flat_map(Call::outputs).collect();
                let command = LoggedCommand { calls, outputs, folders: open.clone(), line: start };
                log.failures.extend(line.contains(TRITON_FAILED).then(|| command.as_failure(true)));
                log.commands.push(command);
            }
            statement.clear();
        }
        for (at, target, folders) in ninja_failures {
            let shown = log.commands.binary_search_by_key(&(at + 1), |command| command.line).ok();
            let printed = raw[at + 1..].iter().take_while(|line| !NINJA_GOES_ON.is_match(line)).count();
            log.failures.push(FailedStep {
                target: Some(target),
                calls: shown.map_or(Vec::new(), |shown| log.commands[shown].calls.clone()),
                folders,
                line: at,
                looks_like_crash: lines[at..=at + printed].iter().any(|line| CRASH.is_match(line)),
            });
        }
        let failures =
            log.failures.into_iter().unique_by(|step| (step.target.clone(), step.calls.clone(), step.folders.clone()));
        log.failures = failures.sorted_by_key(|step| (step.calls.is_empty(), !step.looks_like_crash)).collect();
        log
    }

    /// Make names the target when it has failed, and other jobs may have printed much in between.
    fn add_make_failure(&mut self, target: &str, folders: Vec<Arc<Path>>, lines: &[&str], earliest: usize) {
        let makes_target = |command: &&LoggedCommand| is_among(Path::new(target), &command.outputs);
        let distance = |command: &&LoggedCommand| {
            command.folders.iter().position(|folder| Some(folder) == folders.first()).unwrap_or(usize::MAX)
        };
        let command = self.commands.iter().rev().filter(makes_target).min_by_key(distance);
        let first = command.map_or(0, |command| command.line).max(earliest);
        self.failures.push(FailedStep {
            target: Some(target.to_owned()),
            calls: command.map_or(Vec::new(), |command| command.calls.clone()),
            folders,
            line: lines.len(),
            looks_like_crash: lines[first..].iter().any(|line| CRASH.is_match(line)),
        });
    }

    /// The likeliest failure where the log names none with a command: a script, or Make without `-j`, ends there.
    pub fn last_command(&self) -> Option<FailedStep> {
        self.commands
            .last()
            .filter(|_| !self.failures.iter().any(FailedStep::makes_an_object))
            .map(|last| last.as_failure(false))
    }
}

impl FailedStep {
    /// Make also names all the targets that depend on the one that failed.
    pub fn makes_an_object(&self) -> bool {
        self.target.as_ref().is_some_and(|target| [".o", ".ptx", ".cubin"].iter().any(|end| target.ends_with(end)))
    }

    pub fn name(&self) -> String {
        self.target.clone().unwrap_or_else(|| self.calls.iter().flat_map(Call::inputs).join(" "))
    }
}

impl LoggedCommand {
    fn as_failure(&self, looks_like_crash: bool) -> FailedStep {
        FailedStep {
            target: None,
            calls: self.calls.clone(),
            folders: self.folders.clone(),
            looks_like_crash,
            line: self.line,
        }
    }
}

/// A build tool names its target from the top of the build, and a command may name it from any folder.
pub fn is_among(target: &Path, outputs: &[PathBuf]) -> bool {
    let target = target.strip_prefix(".").unwrap_or(target);
    outputs.iter().any(|output| output.ends_with(target) || target.ends_with(output))
}

/// Make reports the jobs that a person or a time limit has ended as it does those that failed.
fn was_stopped(line: &str) -> bool {
    line.trim_end().ends_with("] Terminated") || line.trim_end().ends_with("] Interrupt")
}

/// A Make that has failed leaves its folder next.
fn folder_left(lines: &[&str], level: Option<&str>) -> Option<Arc<Path>> {
    const LINES_SEARCHED: usize = 1000;
    let mut changes = lines.iter().take(LINES_SEARCHED).filter_map(|line| FOLDER.captures(line));
    changes
        .find(|found| &found[2] == "Leaving" && found.get(1).map(|own| own.as_str()) == level)
        .map(|found| Path::new(&found[3]).into())
}

fn compiler_calls(statement: &str, environment: Environment) -> Option<Vec<Call>> {
    let is_comment = statement.starts_with("//") || statement.starts_with("/*") || statement.starts_with('*');
    if is_comment || !COMPILERS.iter().any(|name| statement.contains(name)) {
        return None;
    }
    CommandLine::parse(statement, environment)
        .ok()
        .map(|line| line.calls)
        .filter(|calls| calls.iter().all(Call::names_a_file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(name: &str) -> String {
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/logs").join(name)).unwrap()
    }

    /// For each failed compile: its name, its likeliest folder, its first options, and whether it crashed.
    fn failures(text: &str) -> Vec<String> {
        let failures = Log::parse(text, &|_| None).failures;
        let shown = failures.iter().filter(|step| step.makes_an_object() || !step.calls.is_empty()).map(|step| {
            let words = step.calls.iter().flat_map(|call| call.words.iter().skip(1).take(1)).join("");
            let folder = step.folders.first().map_or(Path::new(""), |folder| folder);
            format!("{}|{}|{words}|{}", step.name(), folder.display(), step.looks_like_crash)
        });
        shown.collect()
    }

    #[test]
    fn the_logs_of_real_tools_give_their_failed_steps_however_they_were_saved() {
        for (name, expected) in [
            (
                "ninja.log",
                &[
                    "CMakeFiles/geo_mesh.dir/src/mesh.cu.o||-DEIGEN_NO_DEBUG|true",
                    "CMakeFiles/geo_test.dir/cmake_device_link.o||-L/usr/local/cuda/bin/../lib|true",
                ][..],
            ),
            ("make-parallel.log", &["k.o|/project/lib|-DIN_lib|true"]),
            ("cmake-quiet.log", &["src/CMakeFiles/typo.dir/typo.cu.o|||false"]),
            ("pytorch.log", &["mesh.cuda.o||-DTORCH_API_INCLUDE_EXTENSION_H|true"]),
            ("triton.log", &["/tmp/tmp02h5mh7a.ptx||-v|true"]),
        ] {
            let text = recorded(name);
            for (start, end) in [
                ("", "\n"),
                ("\x1b[0m\x1b[K", "\r\n"),
                ("      ", "\n"),
                ("2027-01-04T10:00:00.1234567Z ", "\n"),
                ("#12 3.456 ", "\n"),
            ] {
                let saved = text.lines().map(|line| format!("{start}{line}{end}")).join("");
                assert_eq!(failures(&saved), expected, "{name} after {start:?}");
            }
        }
    }

    #[test]
    fn a_message_that_names_a_compiler_is_no_command() {
        let text = "ptxas /tmp/a.ptx, line 15; fatal   : x\nnvcc fatal   : Unknown option -o a.cu\n#$ ptxas a.ptx -o a.cubin\n\
                    // nvcc -c a.cu\n-- Check for working CUDA compiler: /usr/bin/nvcc - skipped\nclang: error: a.cu\n";
        assert!(Log::parse(text, &|_| None).commands.is_empty());
    }
}
