//! For a bug of ptxas, its own input.

use anyhow::Result;

use super::shrink::LEAST_CPU_LIMIT;
use super::{Confirmed, Lab};
use crate::compile::{Case, Extent, Failure, Kind, Limits, Runner, Stage, Stop};
use crate::minimize::{Answer, NotInteresting, Oracle, Reducer, Silent, tokens_of};
use crate::syntax::{Language, Source};

impl Lab<'_> {
    /// ptxas's input, itself reduced where the signature can tell one crash from another.
    pub(super) fn ptx_of(self, case: &Case, confirmed: &Confirmed, budget: &Stop) -> Result<Option<String>> {
        let Confirmed { failure, compiled, .. } = confirmed;
        let ptx = compiled
            .ptx
            .clone()
            .filter(|_| failure.stage == Stage::Ptxas && case.sources[0].language() != Language::Ptx);
        let Some(text) = ptx.as_ref().filter(|_| matches!(failure.kind, Kind::Signal | Kind::InternalError)) else {
            return Ok(ptx);
        };
        let options = case.recipe.steps[0].without(|argument| argument.is_input()).words();
        let runner = Runner {
            limits: Limits { cpu: LEAST_CPU_LIMIT, ..self.runner.limits },
            ..self.runner.with_stop(self.runner.stop.or(budget))
        };
        let oracle = PtxOracle { lab: Lab { runner: &runner, ..self }, options, failure };
        let mut reducer = Reducer::new(tokens_of(&[Source::new("repro.ptx", text)]), &oracle, &Silent, self.jobs)?;
        match reducer.run() {
            Err(error) if error.is::<NotInteresting>() => Ok(ptx),
            ended => self.survived(ended).map(|_| reducer.sources().pop().map(|source| source.text)),
        }
    }
}

struct PtxOracle<'a> {
    lab: Lab<'a>,
    options: Vec<String>,
    failure: &'a Failure,
}

impl Oracle for PtxOracle<'_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let compiled =
            self.lab.fast.compile(self.lab.runner, &Case::new(sources.to_vec(), &self.options), &Extent::default())?;
        let is_same =
            compiled.verdict.is(self.failure) && compiled.verdict.failure().is_some_and(|found| !found.after_errors);
        Ok(if is_same { Answer::Interesting } else { Answer::Boring })
    }
}
