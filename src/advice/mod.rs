//! Answers a user's next questions: where in their code a failure comes from, and how they can build again.
//!
//! All of it names the user's files, so none of it belongs in a report.

mod builtins;
mod changes;
mod flags;
mod input;
mod mirror;
mod patch;
mod places;
mod route;
mod workarounds;

use std::path::Path;
use std::time::{Duration, Instant};

pub use self::patch::Patch;
pub use self::places::Place;
pub use self::route::Route;
pub use self::workarounds::{Thoroughness, Workaround, Workarounds};

use self::input::Input;
use crate::nvcc::Recipe;
use crate::syntax::Source;
use crate::triage::{Analysis, Lab, Minimized, Prepared};

/// Answering may take this share of the time that reducing took.
const SHARE_OF_TIME: f64 = 0.5;

/// A failure of a user's command, and what its reduction came to.
pub struct Advisor<'a> {
    lab: Lab<'a>,
    /// The user's own command, and the folder in which it runs.
    recipe: &'a Recipe,
    cwd: &'a Path,
    prepared: &'a Prepared,
    analysis: &'a Analysis,
    input: Input,
    /// When the time for answering began.
    started: Instant,
}

impl<'a> Advisor<'a> {
    /// `minimized` must be what became of `recipe`.
    pub fn new(lab: Lab<'a>, recipe: &'a Recipe, cwd: &'a Path, minimized: &'a Minimized) -> Self {
        let (Minimized { analysis, prepared, .. }, started) = (minimized, Instant::now());
        let reduced: &[Source] = if analysis.is_minimized { &analysis.case.sources } else { &[] };
        Self { lab, recipe, cwd, prepared, analysis, input: Input::new(&prepared.input().tokens, reduced), started }
    }

    /// For sources that are not the user's own files, such as one that was made from preprocessed text.
    pub fn forget_places(&mut self) {
        self.input.survivors.clear();
    }

    fn time_left(&self) -> Duration {
        Duration::from_secs_f64(self.analysis.seconds * SHARE_OF_TIME).saturating_sub(self.started.elapsed())
    }
}
