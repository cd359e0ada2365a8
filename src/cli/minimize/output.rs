//! What `minimize` shows and saves while it works, and what it says when it is done.

use std::path::Path;
use std::sync::{Once, OnceLock};

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;

use crate::cli::comparison::comparison_lines;
use crate::cli::terminal::{progress, say};
use crate::minimize::{Observer, Progress};
use crate::nvcc::shell_lines;
use crate::report::{Destination, Kept, kept_text};
use crate::syntax::Source;
use crate::triage::Analysis;

/// Shows a reduction's progress, and saves each better case.
pub struct Checkpoints<'a> {
    destination: Mutex<&'a mut Destination>,
    warning: Once,
    /// `None` in it if the reduction did not start from the whole input.
    first_step: OnceLock<Option<Vec<Source>>>,
}

impl<'a> Checkpoints<'a> {
    pub fn new(destination: &'a mut Destination) -> Self {
        Self { destination: Mutex::new(destination), warning: Once::new(), first_step: OnceLock::new() }
    }

    /// The first smaller case that was made of the whole input.
    pub fn into_first_step(self) -> Option<Vec<Source>> {
        self.first_step.into_inner().flatten()
    }
}

impl Observer for Checkpoints<'_> {
    fn earlier_cases(&self, fingerprint: u64) -> Result<Vec<Vec<Source>>> {
        let mut destination = self.destination.lock();
        let cases = destination.begin(fingerprint)?;
        if !cases.is_empty() {
            self.first_step.get_or_init(|| None);
            tracing::info!("resuming from the best case in {}", destination.progress_folder().display());
        }
        Ok(cases)
    }

    fn discard_earlier_case(&self) {
        tracing::info!("that case no longer fails");
        self.destination.lock().give_up_checkpoint();
    }

    fn tested(&self, state: Progress) {
        progress(|| state.to_string());
    }

    fn improved(&self, sources: &[Source]) {
        self.first_step.get_or_init(|| Some(sources.to_vec()));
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
    say!("{}", shell_lines(&analysis.case.recipe, "nvcc")?.join("\n"));
    say!("{}", analysis.title());
    for line in comparison_lines(&analysis.failure) {
        say!("{line}");
    }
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
