//! A generated kernel computes other values than those that its program expects.

use anyhow::Result;

use super::crash::fails_saying;
use super::wrong_result::WrongResult;
use super::{Compiler, Description, Facts, Input, Model, Needs, Replay, Rules};
use crate::verdict::{Compiled, Failure};

pub struct CheckedKernel;

impl Model for CheckedKernel {
    fn rules(&self, failure: &Failure) -> Rules {
        WrongResult.rules(failure)
    }

    fn describe(&self, facts: &Facts) -> Description {
        Description {
            caveat: None,
            expected: "The kernel computes the expected values.".into(),
            happened: format!(
                "The kernel computes other values; {} is where the difference arises.",
                facts.failure.stage
            ),
        }
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        Ok(Replay { shows: fails_saying(facts.failure.marker.as_deref().unwrap_or_default())?, ..Replay::default() })
    }

    fn needs(&self, _: &Failure) -> Needs {
        Needs { gpu: true, toolkit: None }
    }

    fn observe(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        let compiled = compiler.compile(input)?;
        let is_wrong = failure.marker.as_ref().is_some_and(|marker| compiled.output.contains(marker));
        Ok(if is_wrong { compiled.with_failure(failure.clone()) } else { compiled })
    }
}
