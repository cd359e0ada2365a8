//! An ordinary error, which is a failure of the compiler if the code is valid.

use std::sync::LazyLock;

use regex::Regex;

use super::classify::fixed_part;
use super::{Diagnostic, Failure, Kind, Stage, normalize};
use crate::process::Outcome;
use crate::toolkit::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub stage: Stage,
    pub arch: Option<Arch>,
    pub status: i32,
}

impl Rejection {
    pub fn of(outcome: &Outcome) -> Option<Self> {
        let (stage, death) = outcome.deaths.iter().find_map(|death| Some((Stage::of_tool(&death.tool)?, death)))?;
        Some(Self { stage, arch: target_of(&death.argv), status: outcome.status })
    }

    /// The signature that the error has if the code proves to be valid.
    pub fn failure(self, error: &Diagnostic) -> Failure {
        // The text of a `static_assert` is the user's, and the place of a declaration moves.
        static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?<kept> failed) with ".*$| \(declared at line [^)]*\)"#).expect("a valid pattern")
        });
        let message = ASIDE.replace_all(&error.message, "$kept");
        Failure {
            marker: Some(fixed_part(&message)),
            arch: self.arch,
            status: self.status,
            ..Failure::new(
                self.stage,
                Kind::RejectsValid,
                format!("rejects valid code: {}", normalize(&message)),
                Vec::new(),
            )
        }
    }
}

/// The architecture that a tool's command line names.
pub(super) fn target_of(argv: &[String]) -> Option<Arch> {
    let values = argv.iter().filter_map(|word| word.rsplit('=').next());
    values.filter(|word| word.starts_with("sm_") || word.starts_with("compute_")).find_map(|word| word.parse().ok())
}
