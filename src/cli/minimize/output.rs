//! What `minimize` shows and saves while it works, and what it says when it is done.

use std::path::Path;
use std::sync::Once;

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;

use crate::cli::terminal::{progress, say};
use crate::minimize::{NotInteresting, Observer, Progress};
use crate::report::{Destination, Kept, kept_text};
use crate::syntax::Source;
use crate::triage::Analysis;

/// Reduces from the best case that an earlier run on this input reached and that still fails, or else from the input.
///
/// `reduce` gets `None` for the input itself.
pub fn reduce_resuming<T>(
    destination: &mut Destination,
    fingerprint: u64,
    mut reduce: impl FnMut(Option<&[Source]>, &Checkpoints) -> Result<T>,
) -> Result<T> {
    for earlier in destination.begin(fingerprint)? {
        tracing::info!("resuming from the best case in {}", destination.progress_folder().display());
        match reduce(Some(&earlier), &Checkpoints::new(destination)) {
            Err(error) if error.is::<NotInteresting>() => tracing::info!("that case no longer fails"),
            result => return result,
        }
        destination.give_up_checkpoint();
    }
    reduce(None, &Checkpoints::new(destination))
}

/// Shows a reduction's progress, and saves each better case.
pub struct Checkpoints<'a> {
    destination: Mutex<&'a mut Destination>,
    warning: Once,
}

impl<'a> Checkpoints<'a> {
    fn new(destination: &'a mut Destination) -> Self {
        Self { destination: Mutex::new(destination), warning: Once::new() }
    }
}

impl Observer for Checkpoints<'_> {
    fn tested(&self, state: Progress) {
        progress(|| state.to_string());
    }

    fn improved(&self, sources: &[Source]) {
        if let Err(error) = self.destination.lock().save(sources) {
            self.warning.call_once(|| tracing::warn!("the best case so far was not written: {error:#}"));
        }
    }
}

pub fn print_result(analysis: &Analysis, folder: &Path) -> Result<()> {
    const SHORT_ENOUGH_TO_SHOW: usize = 400;
    let tokens = analysis.case.tokens();
    for source in analysis.case.sources.iter().filter(|_| tokens <= SHORT_ENOUGH_TO_SHOW) {
        say!("// {}\n{}", source.name, source.text);
    }
    for step in &analysis.case.recipe.steps {
        say!("nvcc {}", step.words().join(" "));
    }
    if let Some(run) = &analysis.case.recipe.run {
        say!("{}", run.join(" "));
    }
    say!("{}", analysis.failure.title);
    if let Some((shown, runs)) = analysis.rate {
        say!("it comes and goes: {shown} of {runs} runs showed it");
    }
    if let Some(difference) = &analysis.difference {
        say!("the least change from what works to what fails:\n{}", difference.trim_end());
    }
    say!(
        "{} tokens to {tokens}, in {} tests and {:.1} s",
        analysis.original_tokens,
        analysis.oracle_calls,
        analysis.seconds
    );
    print_place(analysis, folder)
}

/// Says where a result is, and what the user must know before they share it.
pub fn print_place(analysis: &Analysis, folder: &Path) -> Result<()> {
    const MOST_ITEMS: usize = 40;
    if !analysis.is_minimized {
        say!("the unfinished case is in {}; it may hold your source and options, so keep it private", folder.display());
        return Ok(());
    }
    let kept = kept_text(analysis);
    if !kept.is_empty() {
        say!("the report still holds these, which may be yours; check them before you share it:");
    }
    for Kept { what, items } in kept {
        let more =
            items.get(MOST_ITEMS..).filter(|rest| !rest.is_empty()).map(|rest| format!("and {} more", rest.len()));
        say!("  {what}: {}", items.iter().take(MOST_ITEMS).chain(&more).join(", "));
    }
    say!("the report is in {}", folder.display());
    Ok(())
}
