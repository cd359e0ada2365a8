//! `minimize --test`: the reduced files are the whole result, since only the script knows what fails.

use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::output::Checkpoints;
use crate::cli::DONE;
use crate::cli::terminal::{end_progress, say};
use crate::minimize::{Reducer, ScriptOracle, resuming, tokens_of};
use crate::nvcc::read_verbatim;
use crate::process::{Interrupted, Runner};
use crate::report::{Destination, Product};
use crate::syntax::{Source, count_tokens};

struct Reduction {
    sources: Vec<Source>,
    is_complete: bool,
    tests: u64,
}

pub fn run(script: &Path, files: &[PathBuf], out: &Path, runner: &Runner, jobs: usize) -> Result<ExitCode> {
    let originals: Vec<Source> =
        files.iter().map(|file| anyhow::Ok(Source::new(name_of(file)?, read_verbatim(file)?))).try_collect()?;
    ensure!(originals.iter().map(|source| &source.name).all_unique(), "two of the files have the same name");
    let names = originals.iter().map(|source| source.name.clone()).collect();
    let inputs = files.iter().cloned().chain([script.to_owned()]);
    let mut destination = Destination::claim(out, Product::Files(names), inputs)?;
    let (started, mut hasher) = (Instant::now(), xxhash_rust::xxh3::Xxh3::new());
    (&originals, read_verbatim(script)?).hash(&mut hasher);
    let oracle = ScriptOracle::new(script, &originals, runner)?;
    let checkpoints = &Checkpoints::new(&mut destination);
    let reduction = resuming(checkpoints, hasher.finish(), |earlier| {
        let mut reducer = Reducer::new(tokens_of(earlier.unwrap_or(&originals)), &oracle, checkpoints, jobs)?;
        let is_complete = match reducer.run() {
            Err(error) if error.is::<Interrupted>() => false,
            ended => ended.map(|()| true)?,
        };
        Ok(Reduction { sources: reducer.sources(), is_complete, tests: reducer.oracle_calls() })
    })?;
    end_progress();
    destination.save(&reduction.sources)?;
    if !reduction.is_complete {
        say!("it was stopped early; the same command goes on from here");
    }
    let [before, after] = [&originals, destination.best_case()]
        .map(|sources| sources.iter().map(|source| count_tokens(&source.text)).sum::<usize>());
    say!("{before} tokens to {after}, in {} tests and {:.1} s", reduction.tests, started.elapsed().as_secs_f64());
    say!("the reduced files are in {}", out.display());
    Ok(DONE)
}

/// A path below the current folder keeps its folders, as with C-Vise; any other is known by its last part.
fn name_of(file: &Path) -> Result<&str> {
    let is_below = file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let name = if is_below { Some(file.as_os_str()) } else { file.file_name() };
    name.and_then(|name| name.to_str()).with_context(|| format!("{} has no name that is UTF-8", file.display()))
}
