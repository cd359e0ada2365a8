//! Whether a user's failure is known, and which releases have it. A report tells nothing of its author's state, so
//! the first is for the terminal only.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::options::{StateOption, healthy_toolkits};
use super::terminal::say;
use crate::known::{Matcher, Releases};
use crate::nvcc::{UserCommand, read_text};
use crate::store::{Entry, Finding, Query, Recognition, Store};
use crate::syntax::Source;
use crate::toolkit::{self, Toolkit};
use crate::triage::{Analysis, Confirmed, Lab, Validity};
use crate::verdict::Stage;

impl StateOption {
    /// A result under the id that it has in the state, and what the state and the catalogue know of it.
    pub(super) fn look_up(&self, lab: Lab, mut analysis: Analysis) -> (Entry, Recognition) {
        if analysis.is_minimized
            && let Err(error) = Matcher::default().recognize(lab, &mut analysis)
        {
            tracing::warn!("the catalogue was not asked whether it has this bug: {error:#}");
        }
        let recognition = self.recognize(&analysis);
        (Entry { finding: Finding { id: recognition.id.clone(), ..Finding::of(&analysis) }, analysis }, recognition)
    }

    /// The id of an unreduced failure: its signature, unless that is the id of another bug in the state.
    pub(super) fn id_of(&self, lab: Lab, command: &UserCommand, confirmed: &Confirmed) -> Result<String> {
        let Confirmed { failure, compiled, .. } = confirmed;
        if !failure.is_coarse() || !self.folder().is_ok_and(|folder| Store::exists(&folder)) {
            return Ok(failure.id.clone());
        }
        // Headers are left out: a library has every construct somewhere.
        let read = |path: std::path::PathBuf| Some(Source::new(path.to_string_lossy(), read_text(&path).ok()?));
        let sources = command.sources().filter_map(read).collect();
        let case = crate::nvcc::Case { sources, recipe: command.recipe(false)? };
        let ptx = compiled.ptx.clone().filter(|_| failure.stage == Stage::Ptxas);
        let recognition = self.recognize(&Analysis { ptx, ..lab.describe(case, confirmed, Validity::Unknown)? });
        if !recognition.namesakes.is_empty() {
            let others = recognition.namesakes.join(", ");
            tracing::info!(
                "it has the signature of {others}, as unrelated bugs do; `ciccada minimize` tells them apart"
            );
        }
        Ok(recognition.id)
    }

    /// The answer is an extra, so a state that cannot be asked only gets a warning.
    fn recognize(&self, analysis: &Analysis) -> Recognition {
        let ask = || {
            let Some(folder) = self.folder().ok().filter(|folder| Store::exists(folder)) else { return Ok(None) };
            // Opening it would upgrade it, and an older ciccada would then refuse it.
            ensure!(!Store::is_outdated(&folder), "it has an older format, which `ciccada findings` upgrades");
            self.access()?.ask(Query::Recognize(Box::new(analysis.clone()))).map(Some)
        };
        let answer =
            ask().inspect_err(|error| tracing::warn!("the state was not asked whether it has this bug: {error:#}"));
        answer.ok().flatten().unwrap_or_else(|| Recognition::of(analysis))
    }
}

pub(super) fn print_standing(recognition: &Recognition, analysis: &Analysis) -> Result<()> {
    let sentences = recognition.sentences(analysis.toolkit);
    if !sentences.is_empty() {
        say!("known:\n  {}", sentences.join("\n  "));
    } else if analysis.is_minimized {
        say!("known: no earlier finding and no bug of the catalogue matches it");
    }
    if !analysis.matrix.is_empty() {
        say!("releases: {}", Releases::of(analysis));
    }
    Ok(())
}

pub(super) fn suggest_all_releases(analysis: &Analysis) -> Result<()> {
    if !analysis.matrix.is_empty() && Releases::of(analysis).has_untried() {
        say!("--all-releases would install and try the untried ones");
    }
    Ok(())
}

/// Those that cannot be installed, or do not work with this machine's host compiler, stay untried.
pub(super) fn all_releases() -> Vec<Toolkit> {
    let usable = |version| {
        let found = healthy_toolkits(&[format!("{version}")], &[]);
        found.inspect_err(|error| tracing::warn!("CUDA {version} stays untried: {error:#}")).unwrap_or_default()
    };
    toolkit::published().flat_map(usable).collect_vec()
}
