//! A program builds, and dies of a signal when it is run.

use anyhow::Result;

use super::{Architecture, Controls, Description, Facts, Model, Replay, Rules};
use crate::nvcc::HostCheck;
use crate::syntax::{Source, TokenKind, pieces};
use crate::verdict::{Failure, Stage};

pub struct ProgramCrash;

impl Model for ProgramCrash {
    fn rules(&self, _failure: &Failure) -> Rules {
        Rules {
            last_stage: None,
            // Deleting code can cause a new crash, such as a null dereference. Such candidates are rejected.
            host_checks: vec![HostCheck::UndefinedBehaviour],
            checks_library_text: true,
            controls: Controls::Work,
            follows_releases: false,
            is_expensive: false,
            // The crash is in host code.
            architecture: Architecture::Irrelevant,
            other_options: &[&["-O0"], &["-O2"], &["-g"]],
        }
    }

    fn describe(&self, facts: &Facts) -> Description {
        let Failure { symptom, status, phase, .. } = facts.failure;
        let when = phase.map_or_else(String::new, |phase| format!(", in the phase {phase}"));
        Description {
            caveat: Some(format!("This is a crash of the program{when}. It is not proof of a compiler bug.")),
            expected: "The program runs to its end.".into(),
            happened: format!("The program dies: {symptom}. The exit status is {status}."),
        }
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        let shows = format!(r#"[ "$status" -eq {} ]"#, facts.failure.status);
        Ok(Replay { shows, works: Some(r#"[ "$status" -lt 126 ]"#.into()), ..Replay::default() })
    }

    /// The function that crashed may be inlined or renamed; while it is there, the crash must stay in it.
    fn is_same(&self, found: &Failure, failure: &Failure, sources: &[Source]) -> bool {
        let function = failure.frames.first().and_then(|name| name.rsplit([':', '~']).next()).unwrap_or_default();
        let is_there =
            |source: &Source| pieces(&source.text, source.language()).any(|piece| piece == (TokenKind::Word, function));
        let stays = found.frames.first().is_some_and(|name| name.ends_with(function)) || !sources.iter().any(is_there);
        found.stage == Stage::Program && found.symptom == failure.symptom && stays
    }
}
