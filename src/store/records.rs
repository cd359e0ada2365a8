//! What is stored, and where. A change here that old records do not survive needs a new format number.

use std::time::SystemTime;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::Table;
use crate::compile::{Case, Failure, Kind, Stage};
use crate::generate::RuleKey;
use crate::toolkit::Version;
use crate::triage::{Analysis, Validity};

pub const FINDINGS: Table<Finding> = Table::new("finding");
pub const ANALYSES: Table<Analysis> = Table::new("analysis");
/// The few smallest unreduced inputs of each finding.
pub const INPUTS: Table<Vec<Input>> = Table::new("inputs");
/// From another signature of a bug to its finding.
pub const ALIASES: Table<String> = Table::new("alias");
/// The findings that wait to be minimized.
pub const QUEUE: Table<Version> = Table::new("queue");
pub const SUBMISSIONS: Table<Submission> = Table::new("submission");
/// The files of submissions that are not finished.
pub const UPLOADS: Table<Case> = Table::new("upload");
/// Batches handed out whose result has not been counted, with the time.
pub const OPEN_BATCHES: Table<u64> = Table::new("batch");
/// By ticket, how often a job was begun and came to no end. Remote workers note only the beginnings of suspects.
pub const STARTS: Table<u32> = Table::new("starts");
pub const COUNTERS: Table<Counters> = Table::new("counters");
pub const RULES: Table<RuleStatistics> = Table::new("rules");
pub const HISTORY: Table<Vec<Sample>> = Table::new("history");
/// The key in tables of one record.
pub const ONLY: &str = "";

/// Seconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, EnumIter)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    New,
    Reported,
    Duplicate,
    Ignored,
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub stage: Stage,
    pub kind: Kind,
    pub title: String,
    pub toolkit: Version,
    pub hits: u64,
    pub input: Validity,
    pub state: State,
    /// The vendor's number for a reported bug, the other finding for a duplicate, the release for a fixed one.
    pub reference: Option<String>,
    /// Of the reduced case, once there is one.
    pub tokens: Option<usize>,
    pub first_seen: u64,
    pub last_seen: u64,
}

impl Finding {
    pub fn of(analysis: &Analysis) -> Self {
        let tokens = analysis.is_minimized.then(|| analysis.case.tokens());
        Self { tokens, ..Self::new(&analysis.failure, analysis.toolkit, analysis.input) }
    }

    pub fn new(failure: &Failure, toolkit: Version, input: Validity) -> Self {
        Self {
            id: failure.id.clone(),
            stage: failure.stage,
            kind: failure.kind,
            title: failure.title.clone(),
            toolkit,
            hits: 1,
            input,
            state: State::New,
            reference: None,
            tokens: None,
            first_seen: now(),
            last_seen: now(),
        }
    }

    /// Of its report's folder.
    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.stage.to_string().trim_end_matches('+'), self.kind, self.id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub case: Case,
    pub toolkit: Version,
    pub validity: Validity,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    pub seed: u64,
    pub next_batch: u64,
    pub totals: Totals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub programs: u64,
    /// One program under one set of flags.
    pub compiles: u64,
    pub accepted: u64,
    pub rejected: u64,
    /// Of the programs made of valid rules only, and how many of them nvcc rejected.
    pub valid_programs: u64,
    pub valid_rejected: u64,
    pub ran_on_gpu: u64,
    pub cpu_seconds: f64,
    pub generation_seconds: f64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.programs += more.programs;
        self.compiles += more.compiles;
        self.accepted += more.accepted;
        self.rejected += more.rejected;
        self.valid_programs += more.valid_programs;
        self.valid_rejected += more.valid_rejected;
        self.ran_on_gpu += more.ran_on_gpu;
        self.cpu_seconds += more.cpu_seconds;
        self.generation_seconds += more.generation_seconds;
    }
}

pub type RuleStatistics = FxHashMap<RuleKey, RuleRecord>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuleRecord {
    /// Programs that used it.
    pub uses: u64,
    pub rejected: u64,
    /// For each finding, its hits among those programs.
    #[serde(default, skip_serializing_if = "FxHashMap::is_empty")]
    pub hits: FxHashMap<String, u32>,
    /// The factor on its weight, if it has been turned down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damping: Option<f32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub time: u64,
    pub compiles: u64,
    pub cpu_seconds: f64,
    pub findings: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub id: String,
    pub toolkit: Version,
    pub received: u64,
    pub outcome: Option<SubmissionOutcome>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SubmissionOutcome {
    Report(Box<Analysis>),
    /// Why there is none: the file compiles, has an ordinary error, or could not be handled.
    NoReport(String),
}
