//! `minimize --test`: the reduced files are the whole result, since only the script knows what fails.

use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Output;
use crate::cli::DONE;
use crate::cli::terminal::{end_progress, say};
use crate::compile::{Interrupted, Runner, read_verbatim};
use crate::minimize::{Reducer, ScriptOracle, tokens_of};
use crate::syntax::{Source, count_tokens};

pub fn run(script: &Path, files: &[PathBuf], out: &Path, runner: &Runner, jobs: usize) -> Result<ExitCode> {
    let originals: Vec<Source> =
        files.iter().map(|file| anyhow::Ok(Source::new(name_of(file)?, read_verbatim(file)?))).try_collect()?;
    ensure!(originals.iter().map(|source| &source.name).all_unique(), "two of the files have the same name");
    for (file, source) in files.iter().zip(&originals) {
        let target = out.join(&source.name);
        let is_free = !target.exists() || Output::is_ours(out) && target.canonicalize()? != file.canonicalize()?;
        ensure!(is_free, "the result would replace {}; give another folder with --out", target.display());
    }
    let (started, mut hasher) = (Instant::now(), xxhash_rust::xxh3::Xxh3::new());
    (&originals, read_verbatim(script)?).hash(&mut hasher);
    let oracle = ScriptOracle::new(script, &originals, runner)?;
    let output = Output::create(out, hasher.finish())?;
    let start = output.earlier_progress().unwrap_or_else(|| originals.clone());
    let mut reducer = Reducer::new(tokens_of(&start), &oracle, &output, jobs)?;
    let ended = reducer.run();
    end_progress();
    let mut sources = reducer.sources();
    output.save(&sources)?;
    // The script still looks for the files that are no longer needed.
    let emptied = originals
        .iter()
        .filter(|original| !sources.iter().any(|kept| kept.name == original.name))
        .map(|gone| Source::new(&gone.name, ""))
        .collect_vec();
    crate::report::write_files(&emptied, out)?;
    sources.extend(emptied);
    match ended {
        Err(error) if error.is::<Interrupted>() => say!("it was stopped early; the same command goes on from here"),
        ended => ended?,
    }
    let [before, after] =
        [&originals, &sources].map(|sources| sources.iter().map(|source| count_tokens(&source.text)).sum::<usize>());
    say!(
        "{before} tokens to {after}, in {} tests and {:.1} s",
        reducer.oracle_calls(),
        started.elapsed().as_secs_f64()
    );
    say!("the reduced files are in {}", out.display());
    Ok(DONE)
}

/// A path below the current folder keeps its folders, as with C-Vise; any other is known by its last part.
fn name_of(file: &Path) -> Result<&str> {
    let is_below = file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let name = if is_below { Some(file.as_os_str()) } else { file.file_name() };
    name.and_then(|name| name.to_str()).with_context(|| format!("{} has no name that is UTF-8", file.display()))
}
