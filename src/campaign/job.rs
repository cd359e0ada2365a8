//! The work that a coordinator hands out, and what comes back.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::generate::{CorpusFile, Derivation, Options, RuleKey, Target};
use crate::nvcc::Case;
use crate::store::{Input, Known, SubmissionOutcome, Totals};
use crate::toolkit::{Arch, BuildId};
use crate::triage::{Analysis, Replayed};
use crate::verdict::Failure;

/// A job that this many workers took and never finished may be what kills them.
pub(super) const MOST_STARTS: u32 = 8;
/// A job that was under way at this many deaths is a suspect.
pub(super) const SUSPICIOUS_STARTS: u32 = 3;
/// A process begins no suspect before it is this old. One that is being killed for other reasons then wears out none.
pub(super) const PROBATION: Duration = Duration::from_secs(15);

/// Most urgent first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Submission,
    Replay,
    Minimize,
    Fuzz,
}

impl Priority {
    pub fn ticket(self, id: &str) -> String {
        format!("{self}-{id}")
    }

    /// The two parts that `ticket` joined.
    pub(super) fn split(ticket: &str) -> Option<(Self, &str)> {
        let (priority, id) = ticket.split_once('-')?;
        Some((priority.parse().ok()?, id))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Submission {
        id: String,
        toolkit: BuildId,
        baseline: Option<BuildId>,
        case: Case,
        time: Duration,
    },
    /// Tries a finding's case on a build that it has not been tried on.
    Replay {
        id: String,
        toolkit: BuildId,
        analysis: Box<Analysis>,
    },
    Minimize(Box<Reduction>),
    Fuzz(Box<Batch>),
}

impl Job {
    /// Names the job, so that a result that comes twice is counted once.
    pub fn ticket(&self) -> String {
        match self {
            Self::Submission { id, .. } => self.priority().ticket(id),
            Self::Replay { id, toolkit, .. } => Self::replay_ticket(id, *toolkit),
            Self::Minimize(reduction) => self.priority().ticket(&reduction.id),
            Self::Fuzz(batch) => self.priority().ticket(&format!("{}-{}", batch.seed, batch.index)),
        }
    }

    pub(super) fn replay_ticket(id: &str, toolkit: BuildId) -> String {
        Priority::Replay.ticket(&format!("{id}-{toolkit}"))
    }

    pub fn priority(&self) -> Priority {
        match self {
            Self::Submission { .. } => Priority::Submission,
            Self::Replay { .. } => Priority::Replay,
            Self::Minimize(_) => Priority::Minimize,
            Self::Fuzz(_) => Priority::Fuzz,
        }
    }

    pub fn toolkit(&self) -> BuildId {
        match self {
            Self::Submission { toolkit, .. } | Self::Replay { toolkit, .. } => *toolkit,
            Self::Minimize(reduction) => reduction.toolkit,
            Self::Fuzz(batch) => batch.toolkit,
        }
    }
}

/// The minimization of one finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduction {
    pub id: String,
    pub failure: Failure,
    /// The build that gave the failure its signature.
    pub failed_on: BuildId,
    /// That of the input, or its successor if the campaign no longer has that.
    pub toolkit: BuildId,
    pub input: Input,
    /// Hits that were counted for a coarse signature before anything was known of its bug. They may be other bugs.
    pub unsorted: Vec<Input>,
    /// What is reached by then is the result.
    pub time: Duration,
    pub uses_catalogue: bool,
}

/// A range of programs that share an architecture and flags.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub seed: u64,
    pub index: u64,
    pub programs: u64,
    pub toolkit: BuildId,
    pub target: Target,
    pub arch: Arch,
    pub extra_flags: Vec<String>,
    pub options: Options,
    /// Derivations of new findings, to mutate and splice.
    pub parents: Vec<Derivation>,
    /// If there is one, the programs are its mutants.
    pub corpus_file: Option<CorpusFile>,
    pub known: Arc<Known>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BatchResult {
    pub totals: Totals,
    /// For each rule, the programs that used it and how many of them were rejected.
    pub rules: Vec<(RuleKey, u64, u64)>,
    pub hits: Vec<Hit>,
    /// Confirmed, and not among the batch's known bugs.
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
    /// Where the signature is coarse, the finding whose reduced case explains the hit.
    pub finding: Option<String>,
    pub toolkit: BuildId,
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
    Replayed(Replayed),
    Fuzzed(BatchResult),
    /// The job could not be done. Only a minimization is tried again.
    Failed(String),
    /// The job was not begun, since it may be what kills its workers.
    SetAside,
}

impl JobResult {
    /// Why it is not the result that its job asks for.
    pub(super) fn reason(&self) -> String {
        match self {
            Self::Failed(reason) => reason.clone(),
            Self::SetAside => format!("{MOST_STARTS} workers took it and none came back"),
            _ => "a worker sent the result of another kind of job".into(),
        }
    }
}
