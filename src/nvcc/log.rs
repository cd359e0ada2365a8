//! Reads the log of a build: which steps failed, and which compiler commands it shows. Nothing here reads a file.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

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
        r"(?i)internal (?:compiler )?error|segmentation fault|died (?:due to|with)|aborted|LLVM ERROR|\.cudafe1\.|^ptxas .*, line \d+; |(?:Error |code=)1[3-9]\d\b",
    )
});
/// Triton says this before the ptxas command that failed.
const TRITON_FAILED: &str = "Repro command:";
const COMPILERS: [&str; 3] = ["nvcc", "ptxas", "clang"];
/// Parallel builds have several folders open. Only so many are kept for each command.
const MOST_OPEN_FOLDERS: usize = 64;

#[derive(Clone, Debug)]
pub struct LoggedCommand {
    pub calls: Vec<Call>,
    /// Those that the build had entered, the likeliest first.
    pub folders: Vec<PathBuf>,
    line: usize,
}

#[derive(Clone, Debug)]
pub struct FailedStep {
    /// The file that it was to make, if the log says.
    pub target: Option<String>,
    /// Empty if the log shows no compiler call for it.
    pub calls: Vec<Call>,
    pub folders: Vec<PathBuf>,
    /// Whether what it printed looks like more than an ordinary error.
    pub looks_like_crash: bool,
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
        let (mut log, mut open) = (Self::default(), Vec::<PathBuf>::new());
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
                    open.insert(0, found[3].into());
                    open.truncate(MOST_OPEN_FOLDERS);
                } else if let Some(left) = open.iter().position(|folder| folder == Path::new(&found[3])) {
                    open.remove(left);
                }
            } else if let Some(found) = NINJA_FAILED.captures(line) {
                ninja_failures.push((at, found[1].trim().to_owned(), open.clone()));
            } else if let Some(found) = MAKE_FAILED.captures(line) {
                let level = found.get(1).map(|level| level.as_str());
                let folders = folder_left(&lines[at..], level).into_iter().chain(open.clone()).unique().collect();
                log.add_make_failure(&found[2], folders, &lines[..=at], last_failure);
                last_failure = at + 1;
            } else if line.trim_end().ends_with('\\') {
                statement.push('\n');
                continue;
            } else if let Some(calls) = compiler_calls(&statement, environment) {
                let command = LoggedCommand { calls, folders: open.clone(), line: start };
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
                looks_like_crash: lines[at..=at + printed].iter().any(|line| CRASH.is_match(line)),
            });
        }
        let failures =
            log.failures.into_iter().unique_by(|step| (step.target.clone(), step.calls.clone(), step.folders.clone()));
        log.failures = failures.sorted_by_key(|step| (step.calls.is_empty(), !step.looks_like_crash)).collect();
        log
    }

    /// Make names the target when it has failed, and other jobs may have printed much in between.
    fn add_make_failure(&mut self, target: &str, folders: Vec<PathBuf>, lines: &[&str], earliest: usize) {
        let makes_target = |command: &&LoggedCommand| command.calls.iter().any(|call| call.makes(Path::new(target)));
        let distance = |command: &&LoggedCommand| {
            command.folders.iter().position(|folder| Some(folder) == folders.first()).unwrap_or(usize::MAX)
        };
        let command = self.commands.iter().rev().filter(makes_target).min_by_key(distance);
        let first = command.map_or(0, |command| command.line).max(earliest);
        self.failures.push(FailedStep {
            target: Some(target.to_owned()),
            calls: command.map_or(Vec::new(), |command| command.calls.clone()),
            folders,
            looks_like_crash: lines[first..].iter().any(|line| CRASH.is_match(line)),
        });
    }

    /// The likeliest failure where the log names none with a command: a script, or Make without `-j`, ends there.
    pub fn last_command(&self) -> Option<FailedStep> {
        let names_an_object = |step: &FailedStep| step.target.as_ref().is_some_and(|target| target.ends_with(".o"));
        self.commands.last().filter(|_| !self.failures.iter().any(names_an_object)).map(|last| last.as_failure(false))
    }
}

impl LoggedCommand {
    fn as_failure(&self, looks_like_crash: bool) -> FailedStep {
        FailedStep { target: None, calls: self.calls.clone(), folders: self.folders.clone(), looks_like_crash }
    }
}

impl Call {
    /// A build tool names its target from the top of the build, and a command may name it from any folder.
    pub fn makes(&self, target: &Path) -> bool {
        let target = target.strip_prefix(".").unwrap_or(target);
        self.outputs().iter().any(|output| output.ends_with(target) || target.ends_with(output))
    }
}

/// A Make that has failed leaves its folder next.
fn folder_left(lines: &[&str], level: Option<&str>) -> Option<PathBuf> {
    const LINES_SEARCHED: usize = 1000;
    let mut changes = lines.iter().take(LINES_SEARCHED).filter_map(|line| FOLDER.captures(line));
    changes
        .find(|found| &found[2] == "Leaving" && found.get(1).map(|own| own.as_str()) == level)
        .map(|found| found[3].into())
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
