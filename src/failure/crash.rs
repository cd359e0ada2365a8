//! A tool dies, stops with an internal error, or refuses what an earlier stage wrote.

use anyhow::Result;

use super::{Architecture, Controls, Description, Facts, Model, Replay, Rules};
use crate::nvcc::{HostCheck, quoted};
use crate::verdict::{Failure, Kind, Stage};

const DEVICE_OPTIONS: [&[&str]; 5] =
    [&["-G"], &["-Xcicc", "-O0"], &["-Xptxas", "-O0"], &["-Xptxas", "-O1"], &["-rdc=true"]];
const LANGUAGE_OPTIONS: [&[&str]; 2] = [&["-std=c++17"], &["-std=c++20"]];

pub struct Crash;

impl Model for Crash {
    fn rules(&self, failure: &Failure) -> Rules {
        // A front end that fails has not read what follows, and generated code is only bad if its source was good.
        let is_unvalidated = match failure.stage {
            Stage::Cicc => failure.kind == Kind::Signal || failure.symptom.starts_with("assertion"),
            Stage::Cudafe => true,
            Stage::Host => failure.kind == Kind::BadOutput,
            _ => false,
        };
        let hides_later_errors = matches!(failure.stage, Stage::Cicc | Stage::Ptxas) && !failure.after_errors;
        Rules {
            last_stage: Some(failure.stage),
            host_checks: Vec::from_iter((is_unvalidated && !failure.after_errors).then_some(HostCheck::Errors)),
            checks_library_text: false,
            controls: if hides_later_errors { Controls::Compile } else { Controls::None },
            follows_releases: true,
            is_expensive: false,
            architecture: Architecture::Any,
            other_options: options_for(failure.stage),
        }
    }

    fn describe(&self, facts: &Facts) -> Description {
        let Failure { kind, symptom, status, .. } = facts.failure;
        let (tool, end) = (name_of(facts.failure.stage), format!("The exit status is {status}."));
        let happened = match kind {
            Kind::Signal => format!("{tool} dies: {symptom}. {end}"),
            Kind::BadOutput => format!("{tool} rejects what an earlier stage generated from accepted code. {end}"),
            _ => format!("{tool} stops with an internal error. {end}"),
        };
        of_compile(facts, happened)
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        let Failure { marker, status, after_errors, .. } = facts.failure;
        let shows = match marker {
            Some(marker) => fails_saying(marker)?,
            None if *status > 128 => format!(r#"[ "$status" -eq {status} ]"#),
            None => format!(r#"[ "$status" -eq {status} ] && grep -qiE 'signal|Segmentation|Abort|stack dump' output"#),
        };
        // For a case with errors, the right outcome is to be told of them.
        let works = r#"[ "$status" -eq 0 ] || { grep -q error output && ! grep -qiE 'internal|signal|Segmentation|Abort|nvcc fatal' output; }"#;
        Ok(Replay { shows, works: after_errors.then(|| works.into()), ..Replay::default() })
    }
}

/// The options that change what this stage does.
pub(super) fn options_for(stage: Stage) -> &'static [&'static [&'static str]] {
    if matches!(stage, Stage::Cudafe | Stage::Host) { &LANGUAGE_OPTIONS } else { &DEVICE_OPTIONS }
}

/// At the start of a sentence.
pub(super) fn name_of(stage: Stage) -> String {
    if stage == Stage::Host { "The host compiler".into() } else { stage.to_string() }
}

pub(super) fn of_compile(facts: &Facts, happened: String) -> Description {
    let expected =
        if facts.is_valid { "The file compiles." } else { "The file compiles, or gets an ordinary diagnostic." };
    Description { caveat: None, expected: expected.into(), happened }
}

/// Quoted source is indented, and cannot pose as the message.
pub(super) fn fails_saying(text: &str) -> Result<String> {
    Ok(format!(r#"[ "$status" -ne 0 ] && grep -v '^ ' output | grep -qF -- {}"#, quoted([text])?))
}
