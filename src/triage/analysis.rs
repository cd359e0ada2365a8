//! What is known about one bug.

use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::failure::Facts;
use crate::nvcc::{Case, Recipe};
use crate::process::Limits;
use crate::syntax::Source;
use crate::toolkit::{Arch, BuildId, Version};
use crate::verdict::{Failure, Verdict};

/// Whether the input is a correct program. Findings rank in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Validity {
    Valid,
    Unknown,
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Same,
    Other,
    Pass,
    Rejected,
    Unsupported,
}

impl Outcome {
    pub fn of(verdict: &Verdict, original: &Failure) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Rejected => Self::Rejected,
            _ if verdict.resembles(original) => Self::Same,
            Verdict::Finding(_) => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    pub toolkit: Version,
    /// Absent in reports of format 1.
    #[serde(default)]
    pub build: Option<BuildId>,
    pub arch: Arch,
    /// With `-G`.
    pub debug: bool,
    pub outcome: Outcome,
    /// In the first cell in which the real nvcc shows the bug under each other signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Failure>>,
    /// For a case in PTX, the newest `.version` that the toolkit takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptx_version: Option<Version>,
}

impl Cell {
    pub fn build(&self) -> BuildId {
        self.build.unwrap_or(self.toolkit.into())
    }

    /// The case as this cell compiles it.
    pub(super) fn place(&self, case: &Case) -> Case {
        case.map_arguments(|step| step.without_options(&["-G"]).with_arch(self.arch).with(self.debug.then_some("-G")))
            .retargeted(self.ptx_version)
    }
}

/// The case under changed flags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// As in `without -G` or `with -Xptxas -O0`.
    pub change: String,
    pub outcome: Outcome,
}

/// The nearest thing that works: other sources, or the same ones under other flags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Control {
    pub sources: Vec<Source>,
    pub recipe: Recipe,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Analysis {
    pub failure: Failure,
    pub case: Case,
    pub toolkit: Version,
    pub toolkit_build: String,
    pub host_compiler: String,
    pub system: String,
    /// What the real command printed for `case`.
    pub output: String,
    pub input: Validity,
    pub evidence: Vec<String>,
    /// The case comes from a campaign, and holds nobody's own text.
    #[serde(default)]
    pub is_generated: bool,
    /// For bad output of a stage, the generated lines that the next one refuses.
    #[serde(default)]
    pub generated_lines: Option<String>,
    /// The host compiler fails in the same way with no nvcc involved.
    pub is_host_compilers: bool,
    /// False if the case is unreduced, or its reduction was cut short.
    pub is_minimized: bool,
    pub original_tokens: usize,
    pub oracle_calls: u64,
    pub seconds: f64,
    pub cpu_limit_seconds: u64,
    pub memory_limit_bytes: u64,
    /// For a failure that comes and goes: how many of how many runs showed it.
    pub rate: Option<(u32, u32)>,
    /// For a bug of ptxas, its own input.
    pub ptx: Option<String>,
    pub culprit_flags: Vec<String>,
    pub trials: Vec<Trial>,
    pub matrix: Vec<Cell>,
    pub control: Option<Control>,
    /// Other signatures of this bug.
    pub aliases: Vec<String>,
    /// From `--good` or `--good-args`: the least change to what works that makes it fail.
    pub difference: Option<String>,
    /// The entry of the catalogue that is this bug, once it has been looked up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalogued: Option<String>,
}

impl Analysis {
    /// The one that failed.
    pub fn build(&self) -> BuildId {
        self.toolkit_build.parse().unwrap_or(self.toolkit.into())
    }

    /// Those under which it was confirmed.
    pub fn limits(&self) -> Limits {
        Limits {
            cpu: Duration::from_secs(self.cpu_limit_seconds),
            memory: self.memory_limit_bytes,
            ..Limits::default()
        }
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts {
            failure: &self.failure,
            case: &self.case,
            limits: self.limits(),
            is_valid: self.input == Validity::Valid,
        }
    }

    /// The builds on which some cell has this outcome.
    pub fn builds_with(&self, outcome: Outcome) -> Vec<BuildId> {
        self.matrix.iter().filter(|cell| cell.outcome == outcome).map(Cell::build).dedup().collect()
    }

    /// Its version, unless the matrix has several builds of that.
    pub fn name_of(&self, build: BuildId) -> String {
        let is_ambiguous = self.matrix.iter().any(|cell| cell.toolkit == build.version && cell.build() != build);
        if is_ambiguous { build.to_string() } else { build.version.to_string() }
    }

    /// The same sources, failing under another signature. What was only tried with the first one is left out.
    pub fn under_signature(&self, failure: Failure, build: BuildId) -> Self {
        Self {
            failure,
            toolkit: build.version,
            toolkit_build: build.to_string(),
            output: String::new(),
            generated_lines: None,
            culprit_flags: Vec::new(),
            trials: Vec::new(),
            matrix: Vec::new(),
            control: None,
            aliases: Vec::new(),
            ..self.clone()
        }
    }

    /// One for each other signature in the matrix, with the command that shows it.
    pub fn under_other_signatures(&self) -> impl Iterator<Item = Self> {
        self.matrix.iter().filter_map(|cell| {
            let other = self.under_signature(*cell.failure.clone()?, cell.build());
            Some(Self { case: cell.place(&self.case), ..other })
        })
    }

    /// Only what was seen to compile.
    pub fn workarounds(&self) -> Vec<String> {
        let step = self.case.recipe.steps.last();
        let (arch, debug) = (
            step.and_then(|step| step.architectures().first().copied()).or(self.failure.arch),
            step.is_some_and(|step| step.has("-G")),
        );
        let passing = || self.matrix.iter().filter(|cell| cell.outcome == Outcome::Pass && cell.debug == debug);
        let architectures = passing().filter(|cell| cell.build().covers(self.build())).map(|cell| cell.arch).join(", ");
        let releases = passing()
            .filter(|cell| arch.is_none_or(|arch| arch == cell.arch))
            .map(|cell| self.name_of(cell.build()))
            .dedup()
            .join(", ");
        // A build as plain C++ is a witness, and no way to run a kernel.
        let helps = |trial: &&Trial| trial.outcome == Outcome::Pass && trial.change.starts_with("with");
        let flags = self.trials.iter().filter(helps).map(|trial| trial.change.clone());
        let elsewhere =
            [("for", architectures), ("with CUDA", releases)].into_iter().filter(|(_, list)| !list.is_empty());
        flags.chain(elsewhere.map(|(word, list)| format!("{word} {list}"))).collect()
    }
}
