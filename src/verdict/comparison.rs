//! What makes a rejection, a result or a cost a failure: something else does better with the same code.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::toolkit::BuildId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Comparison {
    AcceptedBy(Vec<Witness>),
    Results {
        /// The builds that give the expected result.
        references: Vec<Reference>,
        difference: Box<Difference>,
        /// The sanitizers that found no fault in the program.
        clean_under: Vec<String>,
        uses_gpu: bool,
    },
    Cost(CostGap),
}

/// A compiler that accepts the code. The strings are the first lines of `--version`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Witness {
    Host(String),
    /// The host compiler with `-pedantic-errors`.
    StrictHost(String),
    Clang(String),
    Toolkit(BuildId),
}

impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host(version) | Self::Clang(version) => out.write_str(version),
            Self::StrictHost(version) => write!(out, "{version} with -pedantic-errors"),
            Self::Toolkit(build) => write!(out, "CUDA {}", build.version),
        }
    }
}

/// Another way to build a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    /// With these options, in place of any that they contradict.
    With(Vec<String>),
    /// With these options in place of all that steer the optimizers.
    Options(Vec<String>),
    Toolkit(BuildId),
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::With(words) => write!(out, "with {}", words.join(" ")),
            Self::Options(words) if words.is_empty() => out.write_str("with the default options"),
            Self::Options(words) => write!(out, "with only {}", words.join(" ")),
            Self::Toolkit(build) => write!(out, "with CUDA {}", build.version),
        }
    }
}

/// How a program ended, and what it printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    pub status: i32,
    pub output: String,
}

/// Two runs, each with only the line in which their outputs first differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// The bytes of output before that.
    pub offset: usize,
    pub expected: Run,
    pub actual: Run,
}

impl Difference {
    /// The most bytes of a line that are kept.
    pub const WIDTH: usize = 200;

    pub fn between(expected: &Run, actual: &Run) -> Self {
        let same = expected.output.bytes().zip(actual.output.bytes()).take_while(|(one, other)| one == other).count();
        let same = expected.output.floor_char_boundary(same);
        let line = expected.output[..same].rfind('\n').map_or(0, |at| at + 1);
        let offset = expected.output.floor_char_boundary(line.max(same.saturating_sub(Self::WIDTH / 2)));
        let cut = |run: &Run| {
            let line = run.output[offset..].split('\n').next().unwrap_or_default();
            Run { status: run.status, output: line[..line.floor_char_boundary(Self::WIDTH)].to_owned() }
        };
        Self { offset, expected: cut(expected), actual: cut(actual) }
    }

    /// What the expected run and the actual one do, as in `prints "7"`.
    pub fn phrases(&self) -> [String; 2] {
        let runs = [&self.expected, &self.actual];
        match self.expected.output == self.actual.output {
            true => runs.map(|run| format!("exits with {}", run.status)),
            false => runs.map(|run| format!("prints {:?}", run.output)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// Milliseconds of CPU time.
    #[strum(serialize = "compile time")]
    Time,
    #[strum(serialize = "registers")]
    Registers,
    /// Bytes of spill stores and loads.
    #[strum(serialize = "spills")]
    Spills,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub baseline: u64,
    pub now: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CostGap {
    pub baseline: BuildId,
    pub measure: Measure,
    /// The symbol of the function whose registers or spills these are.
    pub function: Option<String>,
    pub cost: Cost,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_keeps_the_first_line_that_differs() {
        let run = |status, output: &str| Run { status, output: output.into() };
        let lines = Difference::between(&run(0, "a\nsum 10\nb\n"), &run(0, "a\nsum 12\nc\n"));
        assert_eq!(
            (lines.offset, lines.phrases()),
            (2, [r#"prints "sum 10""#, r#"prints "sum 12""#].map(String::from))
        );
        assert_eq!(Difference::between(&run(0, "a\n"), &run(3, "a\n")).phrases(), ["exits with 0", "exits with 3"]);
        let long = |end: &str| run(0, &("é".repeat(500) + end));
        assert!(Difference::between(&long("ä"), &long("ö")).actual.output.ends_with("éö"));
    }
}
