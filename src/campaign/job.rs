//! The work that a coordinator hands out, and what comes back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::compile::Case;
use crate::generate::{CorpusFile, Derivation, Options, RuleKey, Target};
use crate::store::{Input, SubmissionOutcome, Totals};
use crate::toolkit::{Arch, Version};
use crate::triage::Analysis;

/// A job that this many workers took and never finished may be what kills them.
pub(super) const MOST_STARTS: u32 = 8;
/// A job that was under way at this many deaths is a suspect.
pub(super) const SUSPICIOUS_STARTS: u32 = 3;
/// A process begins no suspect before it is this old. One that is being killed for other reasons then wears out none.
pub(super) const PROBATION: Duration = Duration::from_secs(15);

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Submission,
    Minimize,
    Fuzz,
}

impl Priority {
    pub fn ticket(self, id: &str) -> String {
        format!("{self}-{id}")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Submission { id: String, toolkit: Version, case: Case, time: Duration },
    Minimize { id: String, input: Input },
    Fuzz(Box<Batch>),
}

impl Job {
    /// Names the job, so that a result that comes twice is counted once.
    pub fn ticket(&self) -> String {
        match self {
            Self::Submission { id, .. } | Self::Minimize { id, .. } => self.priority().ticket(id),
            Self::Fuzz(batch) => self.priority().ticket(&format!("{}-{}", batch.seed, batch.index)),
        }
    }

    pub fn priority(&self) -> Priority {
        match self {
            Self::Submission { .. } => Priority::Submission,
            Self::Minimize { .. } => Priority::Minimize,
            Self::Fuzz(_) => Priority::Fuzz,
        }
    }

    pub fn toolkit(&self) -> Version {
        match self {
            Self::Submission { toolkit, .. } => *toolkit,
            Self::Minimize { input, .. } => input.toolkit,
            Self::Fuzz(batch) => batch.toolkit,
        }
    }
}

/// A range of programs that share an architecture and flags.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub seed: u64,
    pub index: u64,
    pub programs: u64,
    pub toolkit: Version,
    pub target: Target,
    pub arch: Arch,
    pub extra_flags: Vec<String>,
    pub options: Options,
    /// Derivations of new findings, to mutate and splice.
    pub parents: Vec<Derivation>,
    /// If there is one, the programs are its mutants.
    pub corpus_file: Option<CorpusFile>,
    /// Signatures that need no confirming.
    pub known: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BatchResult {
    pub totals: Totals,
    /// For each rule, the programs that used it and how many of them were rejected.
    pub rules: Vec<(RuleKey, u64, u64)>,
    pub hits: Vec<Hit>,
    /// Confirmed, and not among the batch's known signatures.
    pub discoveries: Vec<Analysis>,
}

/// How a program was derived.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seed {
    pub target: Target,
    pub derivation: Derivation,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hit {
    /// `None` for a program that was slow but finished.
    pub signature: Option<String>,
    pub input: Option<Input>,
    pub seed: Option<Seed>,
    /// It ran into a limit, and so cost as much as dozens of others.
    pub is_slow: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum JobResult {
    Submission {
        outcome: SubmissionOutcome,
        others: Vec<Analysis>,
    },
    Minimized {
        analysis: Box<Analysis>,
        others: Vec<Analysis>,
    },
    Fuzzed(BatchResult),
    /// The job cannot be done, and trying again would not help.
    Failed(String),
}

impl JobResult {
    pub(super) fn set_aside() -> Self {
        Self::Failed(format!("{MOST_STARTS} workers took it and none came back"))
    }
}
