//! Writes `repro.sh`, which exits with 0 only if the bug shows.

use anyhow::Result;
use itertools::Itertools;

use crate::nvcc::{Recipe, nvrtc};
use crate::triage::Analysis;
use crate::verdict::{Kind, Stage};

const OPENING: &str = r#"#!/bin/sh
# Exits with 0 if the bug shows, 1 if it does not, and 2 if that cannot be told.
# NVCC names the compiler; without it, nvcc is taken from PATH.
NVCC=$(command -v "${NVCC:-nvcc}") || { echo "no nvcc found: set NVCC" >&2; exit 2; }
case $NVCC in /*) ;; *) NVCC=$PWD/$NVCC ;; esac
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")"/. "$work" && cd "$work" && chmod -R u+w . || exit 2
export LC_ALL=C TMPDIR="$work"
unset NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS
"#;

fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<String> {
    let is_plain = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=+,./:".contains(&byte))
    };
    let quote = |word: &str| Ok(if is_plain(word) { word.to_owned() } else { shlex::try_quote(word)?.into_owned() });
    Ok(words.into_iter().map(|word| quote(word.as_ref())).collect::<Result<Vec<_>>>()?.join(" "))
}

/// The recipe as shell commands, with `nvcc` for the compiler. The last is the one that fails.
pub(super) fn commands(recipe: &Recipe, nvcc: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for step in &recipe.steps {
        if recipe.nvrtc {
            lines.push(format!("c++ {0}.cpp -ldl -o {0}", nvrtc::TOOL));
            let library = format!(r#""$(ls "$(dirname "$(command -v {nvcc})")"/../lib*/libnvrtc.so.* | head -n 1)""#);
            lines.push(format!("./{} {library} {}", nvrtc::TOOL, quoted(nvrtc::arguments(step))?));
        } else {
            lines.push(format!("{nvcc} {}", quoted(step.words())?));
        }
    }
    if let Some(run) = &recipe.run {
        // The shell would take an assignment in quotes for a command.
        let has_assignments = !Recipe::split_assignments(run).0.is_empty();
        let launcher = match recipe.steps.len() {
            2.. => "env LD_LIBRARY_PATH=. ",
            _ if has_assignments => "env ",
            _ => "",
        };
        lines.push(format!("{launcher}{}", quoted(run)?));
    }
    Ok(lines)
}

pub(super) fn script(analysis: &Analysis) -> Result<String> {
    let failure = &analysis.failure;
    let mut commands = commands(&analysis.case.recipe, "\"$NVCC\"")?;
    let is_run = analysis.case.recipe.run.is_some() || analysis.case.recipe.nvrtc;
    let failing = commands.split_off(if is_run { commands.len() - 1 } else { 0 }).join(" && ");
    let building = commands.iter().map(|command| format!("{command} || exit 2\n")).join("");
    let says = |text: &str| anyhow::Ok(format!("grep -v '^ ' output | grep -qF -- {}", quoted([text])?));
    let (limit, test) = match (failure.kind, &failure.marker) {
        // Some way below the limit that it was confirmed at, so that a faster machine sees it too.
        (Kind::Hang, _) => (
            format!("ulimit -t {}; ", (analysis.cpu_limit_seconds / 2).max(1)),
            r#"[ "$status" -eq 137 ] || [ "$status" -eq 152 ] || grep -qE 'signal (9|24)|Killed|CPU time limit' output"#.into(),
        ),
        (Kind::OutOfMemory, _) => (
            format!("ulimit -v {}; ", analysis.memory_limit_bytes >> 10),
            r#"[ "$status" -gt 128 ] || grep -qiE 'out of memory|bad_alloc|allocation fail' output"#.into(),
        ),
        (_, Some(marker)) => (String::new(), format!("[ \"$status\" -ne 0 ] && {}", says(marker)?)),
        _ if failure.stage == Stage::Program || failure.status > 128 => (String::new(), format!("[ \"$status\" -eq {} ]", failure.status)),
        _ => (String::new(), format!("[ \"$status\" -eq {} ] && grep -qiE 'signal|Segmentation|Abort|stack dump' output", failure.status)),
    };
    // Enough runs for a failure that comes and goes to be missed once in a thousand times.
    let attempts = analysis.rate.map_or(1, |(shown, runs)| (7 * runs).div_ceil(shown.max(1)));
    Ok(format!(
        "{OPENING}{building}for _ in $(seq {attempts}); do\n  ({limit}{failing}) >output 2>&1\n  status=$?\n  cat output\n  \
         if {test}; then\n    echo \"the bug shows (exit status $status)\"\n    exit 0\n  fi\ndone\n\
         echo \"the bug does not show (exit status $status)\"\nexit 1\n"
    ))
}
