//! For a bug of ptxas, its own input.

use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use super::{Analysis, Confirmed, Lab};
use crate::failure::LEAST_CPU_LIMIT;
use crate::minimize::{Answer, NotInteresting, Oracle, Reducer, Silent, tokens_of};
use crate::nvcc::{Case, Extent};
use crate::process::{Limits, Runner, Stop};
use crate::syntax::{Language, Source};
use crate::verdict::{Failure, Kind, Stage};

impl Lab<'_> {
    /// ptxas's input, itself reduced where the signature can tell one crash from another.
    pub(super) fn ptx_of(self, case: &Case, confirmed: &Confirmed, budget: &Stop) -> Result<Option<String>> {
        let Confirmed { failure, compiled, .. } = confirmed;
        let ptx = compiled
            .ptx
            .as_deref()
            .map(without_folders)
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
            ended => self.unless_timed_out(ended).map(|_| reducer.sources().pop().map(|source| source.text)),
        }
    }
}

impl Analysis {
    /// For a report, which may be written from an analysis that was stored with the folders in it.
    pub fn ptx_without_folders(&self) -> Option<String> {
        self.ptx.as_deref().map(without_folders)
    }
}

/// Under `-G` or `-lineinfo`, PTX names the folders of the source and of the toolkit, which can hold the user's name.
fn without_folders(ptx: &str) -> String {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(\.file\s+\d+\s+")[^\n]*/"#).expect("a valid pattern"));
    // The debug information spells the compile's folder as bytes up to `.b8 0`, after its link to the line table.
    static FOLDER_BYTES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.debug_line(\s*\.b8 [-1-9][-\d, ]*)+").expect("a valid pattern"));
    static BYTE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([ ,])-?\d+").expect("a valid pattern"));
    // Each byte becomes an `x`. The length stays, since the sections refer to their entries by offset.
    let masked = |folder: &Captures| BYTE.replace_all(&folder[0], "${1}120").into_owned();
    FOLDER_BYTES.replace_all(&FILE.replace_all(ptx, "$1"), masked).into_owned()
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

#[cfg(test)]
mod tests {
    #[test]
    fn folders_go_from_file_directives_and_from_debug_sections() {
        let ptx =
            ".file 1 \"/home/a b/repro.cu\"\n.b8 47\n.b32 .debug_line\n.b8 47,104,-61\n.b8 97\n.b8 0\n.b8 97,98\n";
        let expected = ".file 1 \"repro.cu\"\n.b8 47\n.b32 .debug_line\n.b8 120,120,120\n.b8 120\n.b8 0\n.b8 97,98\n";
        assert_eq!(super::without_folders(ptx), expected);
    }
}
