//! `minimize --test`: reduces files with the user's own interestingness test.

use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::output::Checkpoints;
use crate::cli::DONE;
use crate::cli::terminal::{end_progress, say};
use crate::minimize::{NotInteresting, Reducer, ScriptOracle, resuming, tokens_of};
use crate::nvcc::includes::quoted_includes;
use crate::nvcc::read_verbatim;
use crate::process::{Interrupted, Runner};
use crate::report::{Destination, Product, TEST_COPY, Tested};
use crate::syntax::{Language, Source, Token, TokenKind, count_tokens, pieces};

/// A reduction takes about 350 bytes of memory for each.
const MAX_TOKENS: usize = 20_000_000;

struct Reduction {
    sources: Vec<Source>,
    is_complete: bool,
    tests: u64,
}

pub fn run(script: &Path, files: &[PathBuf], out: &Path, runner: &Runner, jobs: usize) -> Result<ExitCode> {
    let started = Instant::now();
    let mut files = files.to_vec();
    let claim = |files: &[PathBuf], sources: &[Source]| {
        let names = sources.iter().map(|source| source.name.clone()).collect();
        Destination::claim(out, Product::Files(names), files.iter().cloned().chain([script.to_owned()]))
    };
    let mut originals = read(&files)?;
    let mut destination = claim(&files, &originals)?;
    let mut oracle = ScriptOracle::new(script, &originals, runner);
    if oracle.as_ref().is_err_and(|error| error.is::<NotInteresting>()) && add_local_headers(&mut files)? {
        tracing::info!("the test does not pass with the named files alone, so the headers beside them are added");
        drop(destination);
        originals = read(&files)?;
        destination = claim(&files, &originals)?;
        oracle = ScriptOracle::new(script, &originals, runner);
    }
    let (oracle, test, mut hasher) = (oracle?, read_verbatim(script)?, xxhash_rust::xxh3::Xxh3::new());
    (&originals, &test).hash(&mut hasher);
    let checkpoints = &Checkpoints::new(&mut destination);
    let mut reduction = resuming(checkpoints, hasher.finish(), |earlier| {
        reduce(tokens_of(earlier.unwrap_or(&originals)), &oracle, checkpoints, jobs)
    })?;
    destination.save(&reduction.sources)?;
    if reduction.is_complete {
        match oracle.with_headers(&reduction.sources) {
            Ok(None) => {}
            Ok(Some(tokens)) => {
                tracing::info!("what is left includes libraries, so their text is put in and reduced too");
                destination.give_up_checkpoint();
                let further = reduce(tokens, &oracle, &Checkpoints::new(&mut destination), jobs)?;
                reduction = Reduction { tests: reduction.tests + further.tests, ..further };
                destination.save(&reduction.sources)?;
            }
            Err(error) if error.is::<Interrupted>() => reduction.is_complete = false,
            Err(error) => return Err(error),
        }
    }
    end_progress();
    let reduced = destination.best_case().to_vec();
    let [before, after] =
        [&originals, &reduced].map(|sources| sources.iter().map(|source| count_tokens(&source.text)).sum::<usize>());
    say!("{before} tokens to {after}, in {} tests and {:.1} s", reduction.tests, started.elapsed().as_secs_f64());
    if !reduction.is_complete {
        say!("it was stopped early; the same command goes on from here");
        say!("the reduced files are in {}", out.display());
        return Ok(DONE);
    }
    let is_movable = oracle.works_as(&Source::new(TEST_COPY, &test), &reduced)?;
    let tested = Tested {
        files: originals.iter().map(|file| as_reduced(file, &reduced)).collect(),
        test_path: (!is_movable).then(|| script.canonicalize()).transpose()?.map(|path| path.to_string_lossy().into()),
        tokens: after,
        original_tokens: before,
        oracle_calls: reduction.tests,
    };
    let folder = destination.finish_files([tested.files.clone(), tested.report_files(&test)?].concat())?;
    say!("the reduced files are in {}, with a report", folder.display());
    say!("it holds your file names and your test or its path; check them before you share it");
    Ok(DONE)
}

fn reduce(tokens: Vec<Token>, oracle: &ScriptOracle, checkpoints: &Checkpoints, jobs: usize) -> Result<Reduction> {
    let mut reducer = Reducer::new(tokens, oracle, checkpoints, jobs)?;
    let is_complete = match reducer.run() {
        Err(error) if error.is::<Interrupted>() => false,
        ended => ended.map(|()| true)?,
    };
    Ok(Reduction { sources: reducer.sources(), is_complete, tests: reducer.oracle_calls() })
}

/// The test still looks for a file that is no longer needed.
fn as_reduced(original: &Source, reduced: &[Source]) -> Source {
    reduced.iter().find(|kept| kept.name == original.name).cloned().unwrap_or(Source::new(&original.name, ""))
}

fn read(files: &[PathBuf]) -> Result<Vec<Source>> {
    let sources: Vec<Source> =
        files.iter().map(|file| anyhow::Ok(Source::new(name_of(file)?, read_verbatim(file)?))).try_collect()?;
    ensure!(sources.iter().map(|source| &source.name).all_unique(), "two of the files have the same name");
    check_tokens(&sources)?;
    Ok(sources)
}

/// Counts them without keeping them. White space counts where it may carry meaning.
fn check_tokens(sources: &[Source]) -> Result<()> {
    let mut tokens = sources.iter().flat_map(|source| {
        let language = source.language();
        pieces(&source.text, language).filter(move |(kind, _)| *kind != TokenKind::Space || language == Language::Text)
    });
    ensure!(
        tokens.nth(MAX_TOKENS).is_none(),
        "the files have more than the limit of {} million tokens",
        MAX_TOKENS / 1_000_000
    );
    Ok(())
}

/// Adds those that `#include "..."` finds beside a file, and theirs in turn. Says whether there were any.
fn add_local_headers(files: &mut Vec<PathBuf>) -> Result<bool> {
    let (named, mut next) = (files.len(), 0);
    while let Some(file) = files.get(next).cloned() {
        for name in quoted_includes(&read_verbatim(&file)?) {
            let header = file.with_file_name("").join(name);
            if header.is_file() && !files.iter().any(|known| known.canonicalize().ok() == header.canonicalize().ok()) {
                files.push(header);
            }
        }
        next += 1;
    }
    Ok(files.len() > named)
}

/// A path below the current folder keeps its folders, as with C-Vise; any other is known by its last part.
fn name_of(file: &Path) -> Result<&str> {
    let is_below = file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let name = if is_below { Some(file.as_os_str()) } else { file.file_name() };
    name.and_then(|name| name.to_str()).with_context(|| format!("{} has no name that is UTF-8", file.display()))
}
