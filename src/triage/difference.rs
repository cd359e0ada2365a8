//! Isolates the least difference between a version or command that works and one that fails.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use similar::{DiffOp, TextDiff};

use super::Lab;
use crate::minimize::flags;
use crate::nvcc::{Argument, Arguments, Recipe, read_text};
use crate::process::Workspace;
use crate::process::parallel_find;
use crate::verdict::{Failure, Verdict};

/// A subset of `count` changes that fails, from which no single one can be left out.
fn least_failing(count: usize, jobs: usize, fails: impl Fn(&[usize]) -> Result<bool> + Sync) -> Result<Vec<usize>> {
    let mut kept = (0..count).collect_vec();
    let mut size = count.div_ceil(2);
    while size > 0 && kept.len() > 1 {
        let without =
            kept.chunks(size).map(|chunk| kept.iter().copied().filter(|change| !chunk.contains(change)).collect_vec());
        match parallel_find(jobs, &without.filter(|rest| !rest.is_empty()).collect_vec(), |rest| {
            Ok(fails(rest)?.then(|| rest.clone()))
        })? {
            Some(rest) => kept = rest,
            None => size /= 2,
        }
    }
    Ok(kept)
}

/// A diff of `good` with only those changes towards the command's source that the failure needs.
pub fn isolate_source(lab: Lab, recipe: &Recipe, cwd: &Path, failure: &Failure, good: &Path) -> Result<String> {
    let sources = recipe.steps.iter().flat_map(Arguments::sources).collect_vec();
    let namesake = sources.iter().find(|source| Path::new(source).file_name() == good.file_name());
    let source = *namesake
        .or(sources.iter().exactly_one().ok())
        .context("--good must have the name of one of the command's sources")?;
    let (good_text, bad_text) = (read_text(good)?, read_text(&cwd.join(source))?);
    let (old, new) = (good_text.split_inclusive('\n').collect_vec(), bad_text.split_inclusive('\n').collect_vec());
    let operations = TextDiff::from_slices(&old, &new).ops().to_vec();
    let changes = operations.iter().positions(|operation| !matches!(operation, DiffOp::Equal { .. })).collect_vec();
    let text_with = |applied: &[usize]| -> String {
        let lines = |(index, operation): (usize, &DiffOp)| match applied.iter().any(|&change| changes[change] == index)
        {
            true => &new[operation.new_range()],
            false => &old[operation.old_range()],
        };
        operations.iter().enumerate().flat_map(lines).copied().collect()
    };
    let verdict = |applied: &[usize]| {
        let (workspace, original) = (Workspace::new()?, cwd.join(source));
        let name = original.file_name().unwrap_or_default().to_string_lossy();
        workspace.write(&name, text_with(applied))?;
        let copy = Argument::input(&workspace.path().join(&*name).to_string_lossy());
        // The copy must find the headers that lie beside the original.
        let beside = Argument::option("-I", &original.with_file_name("").to_string_lossy());
        let moved = recipe.map(|step| {
            let arguments = step.0.iter().map(|argument| {
                if argument.is_input() && argument.value == source { copy.clone() } else { argument.clone() }
            });
            Arguments([beside.clone()].into_iter().chain(arguments).collect())
        });
        lab.verdict_in_place(&moved, cwd, failure)
    };
    ensure!(verdict(&[])? == Verdict::Pass, "{} does not work under this command either", good.display());
    let least = least_failing(changes.len(), lab.jobs, |applied| Ok(verdict(applied)?.is(failure)))?;
    Ok(TextDiff::from_lines(&good_text, text_with(&least))
        .unified_diff()
        .context_radius(1)
        .header("works", "fails")
        .to_string())
}

/// The options to add to or take from `good` for it to fail.
pub fn isolate_flags(lab: Lab, recipe: &Recipe, cwd: &Path, failure: &Failure, good: &Arguments) -> Result<String> {
    let bad = flags::separated(recipe.steps.last().context("the command is empty")?);
    let is_frame = |argument: &Argument| argument.is_input() || argument.is_mode() || argument.name == "-o";
    let good = flags::separated(good).without(is_frame);
    let lacks = |list: &Arguments, wanted: &Argument| {
        !list.0.iter().any(|other| (&other.name, &other.value) == (&wanted.name, &wanted.value))
    };
    let added = bad.0.iter().filter(|flag| !is_frame(flag) && lacks(&good, flag)).map(|flag| ('+', flag));
    let changes = good.0.iter().filter(|flag| lacks(&bad, flag)).map(|flag| ('-', flag)).chain(added).collect_vec();
    let verdict = |applied: &[usize]| {
        let pending = |sign| {
            changes
                .iter()
                .enumerate()
                .filter(move |(index, change)| change.0 == sign && !applied.contains(index))
                .map(|(_, change)| change.1)
        };
        let step = bad.without(|flag| pending('+').contains(flag)).with(pending('-').flat_map(|flag| &flag.words));
        let mut recipe = recipe.clone();
        recipe.steps.splice(recipe.steps.len() - 1.., [step]);
        lab.verdict_in_place(&recipe, cwd, failure)
    };
    ensure!(verdict(&[])? == Verdict::Pass, "the options of --good-args do not work either");
    let least = least_failing(changes.len(), lab.jobs, |applied| Ok(verdict(applied)?.is(failure)))?;
    Ok(least.into_iter().map(|index| format!("{} {}\n", changes[index].0, changes[index].1)).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn changes_that_only_fail_together_are_both_kept() {
        assert_eq!(
            super::least_failing(20, 2, |applied| Ok(applied.contains(&3) && applied.contains(&17))).unwrap(),
            [3, 17]
        );
    }
}
