//! Writes `repro.sh`, which exits with 0 if the bug shows, 1 if the case works, and 2 in every other event.

use anyhow::Result;
use itertools::Itertools;

use crate::failure::Replay;
use crate::nvcc::shell_lines;
use crate::triage::Analysis;

const OPENING: &str = r#"#!/bin/sh
# Exits with 0 if the bug shows, 1 if the case works, and 2 in every other event.
# NVCC names the compiler; without it, nvcc is taken from PATH.
NVCC=$(command -v "${NVCC:-nvcc}") || { echo "no nvcc found: set NVCC" >&2; exit 2; }
case $NVCC in /*) ;; *) NVCC=$PWD/$NVCC ;; esac
"$NVCC" --version | grep -q 'Cuda compilation tools' || { echo "$NVCC is no nvcc" >&2; exit 2; }
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
trap 'exit 2' HUP INT TERM
cp -R "$(dirname "$0")"/. "$work" && cd "$work" && chmod -R u+w . || exit 2
export LC_ALL=C TMPDIR="$work"
unset NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS
"#;

pub(super) fn script(analysis: &Analysis) -> Result<String> {
    let Replay { setup, prefix, options, suffix, shows, works } = analysis.failure.model().replay(&analysis.facts())?;
    let recipe = analysis.case.recipe.map(|step| step.with(options.iter().copied()));
    let mut commands = shell_lines(&recipe, "\"$NVCC\"")?;
    let is_run = recipe.run.is_some() || recipe.nvrtc;
    let failing = commands.split_off(if is_run { commands.len() - 1 } else { 0 }).join(" && ");
    let building = commands.iter().map(|command| format!("{command} || exit 2\n")).join("");
    let works = works.unwrap_or_else(|| r#"[ "$status" -eq 0 ]"#.into());
    // Enough runs for a failure that comes and goes to be missed once in a thousand times.
    let attempts = analysis.rate.map_or(1, |(shown, runs)| (7 * runs).div_ceil(shown.max(1)));
    Ok(format!(
        r#"{OPENING}{setup}{building}for _ in $(seq {attempts}); do
  ({prefix}{failing}{suffix}) >output 2>&1
  status=$?
  cat output
  if {shows}; then
    echo "the bug shows (exit status $status)"
    exit 0
  fi
done
if {works}; then
  echo "the bug does not show: the case works (exit status $status)"
  exit 1
fi
echo "the case fails in another way, so nothing is known of the bug (exit status $status)"
exit 2
"#
    ))
}
