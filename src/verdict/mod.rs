//! From how a run ended to a kind of failure and a signature. Nothing here starts a process.

mod classify;
mod comparison;
mod diagnostics;
mod miscompile;
mod program;
mod rejection;
mod signature;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

pub use classify::{Evidence, classify};
pub use comparison::{Comparison, Cost, CostGap, Difference, Measure, Reference, Run, Witness};
pub use diagnostics::{Diagnostic, diagnostics};
pub use miscompile::{Agreement, Miscompile};
pub use program::classify_program;
pub use rejection::Rejection;
pub use signature::normalize;

use crate::toolkit::Arch;

/// The program through which NVRTC is called.
pub const NVRTC_TOOL: &str = "nvrtc-compile";

/// In the order in which they run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString, EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    #[serde(rename = "cudafe++")]
    #[strum(serialize = "cudafe++")]
    Cudafe,
    Cicc,
    Ptxas,
    Tileiras,
    Fatbinary,
    Host,
    Nvlink,
    /// nvcc itself, or a tool of its that has no stage here.
    Nvcc,
    Nvrtc,
    Program,
}

impl Stage {
    /// The stage that an executable of this name performs. Shells and nvcc itself only pass on a failure.
    pub fn of_tool(name: &str) -> Option<Self> {
        let is_host = |host: &&str| name.split('-').any(|part| part == *host);
        match name {
            NVRTC_TOOL => Some(Self::Nvrtc),
            "cudafe++" | "cicc" | "ptxas" | "tileiras" | "nvlink" | "fatbinary" => name.parse().ok(),
            _ => ["cc1plus", "cc1", "gcc", "g++", "cc", "c++", "clang", "clang++", "nvc++", "icpx"]
                .iter()
                .any(is_host)
                .then_some(Self::Host),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString, EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Signal,
    InternalError,
    Hang,
    OutOfMemory,
    BadOutput,
    WrongCode,
    RejectsValid,
    Regression,
}

impl Kind {
    /// Whether the failure is that of reaching a limit, and so as slow to see as the limit is high.
    pub fn is_exhaustion(self) -> bool {
        matches!(self, Self::Hang | Self::OutOfMemory)
    }
}

/// When a program crashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    BeforeMain,
    Main,
    AtExit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// A hash of the signature.
    pub id: String,
    pub stage: Stage,
    pub kind: Kind,
    pub title: String,
    /// The part of the signature that holds across releases: no offsets and no line numbers.
    pub symptom: String,
    /// The rest of the signature, where the symptom alone does not identify the bug.
    pub frames: Vec<String>,
    /// Text that the compiler prints for this failure, if it prints any.
    pub marker: Option<String>,
    /// What the failing tool was compiling for.
    pub arch: Option<Arch>,
    pub status: i32,
    pub stack: Vec<String>,
    /// Whether ordinary errors came with it.
    pub after_errors: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// For a failure that one compile alone does not show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// For the wrong code of a generated kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub miscompile: Option<Box<Miscompile>>,
}

impl Failure {
    /// Whether both reach a limit in one stage. Which limit comes first, and where the stack is sampled, vary with the input.
    pub fn is_exhaustion_like(&self, other: &Self) -> bool {
        self.kind.is_exhaustion() && other.kind.is_exhaustion() && self.stage == other.stage
    }

    /// Offsets differ between releases and back ends, so on a reduced case the same stage failing with
    /// the same symptom counts as the same bug.
    pub fn resembles(&self, other: &Self) -> bool {
        self.id == other.id
            || (self.stage, self.kind, self.lasting_symptom()) == (other.stage, other.kind, other.lasting_symptom())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    /// An ordinary error.
    Rejected,
    Finding(Box<Failure>),
}

impl Verdict {
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Finding(failure) = self { Some(failure) } else { None }
    }

    pub fn is(&self, failure: &Failure) -> bool {
        self.failure().is_some_and(|found| found.id == failure.id)
    }

    pub fn resembles(&self, failure: &Failure) -> bool {
        self.failure().is_some_and(|found| found.resembles(failure))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Rejected => "rejected",
            Self::Finding(_) => "finding",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub verdict: Verdict,
    /// All that the tools printed.
    pub output: String,
    /// What ptxas was given, if it came to that.
    pub ptx: Option<String>,
    /// The `.cubin` that the command wrote, if any.
    pub cubin: Option<Vec<u8>>,
    pub cpu: Duration,
    /// Which stage gave an ordinary error.
    pub rejection: Option<Rejection>,
    /// For bad output of a stage, the generated lines that the next one refused.
    pub generated_lines: Option<String>,
}

impl Default for Compiled {
    fn default() -> Self {
        let (output, ptx, cubin, cpu, rejection, generated_lines) = Default::default();
        Self { verdict: Verdict::Pass, output, ptx, cubin, cpu, rejection, generated_lines }
    }
}

impl Compiled {
    pub fn with_failure(self, failure: Failure) -> Self {
        Self { verdict: Verdict::Finding(Box::new(failure)), ..self }
    }

    /// Adds the next step of a build, and says whether the build goes on.
    pub(crate) fn then(&mut self, step: Self) -> bool {
        self.output.push_str(&step.output);
        self.cpu += step.cpu;
        self.verdict = step.verdict;
        self.rejection = step.rejection;
        self.ptx = step.ptx.or(self.ptx.take());
        self.cubin = step.cubin.or(self.cubin.take());
        self.verdict == Verdict::Pass
    }
}
