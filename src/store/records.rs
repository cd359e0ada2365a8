//! What is stored, and where. A change here that old records do not survive needs a new format number.

use std::time::SystemTime;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{BuildRecord, Presence, Queued, Table};
use crate::generate::RuleKey;
use crate::nvcc::Case;
use crate::toolkit::{BuildId, Version};
use crate::triage::{Analysis, Trigger, Validity};
use crate::verdict::{Failure, Kind, Stage};

/// Written only through `Transaction::save`, which also keeps the seal and the reports current.
pub const FINDINGS: Table<Finding> = Table::new("finding");
pub const ANALYSES: Table<Analysis> = Table::new("analysis");
/// The few smallest unreduced inputs of each finding.
pub const INPUTS: Table<Vec<Input>> = Table::new("inputs");
/// The ids of the findings that have a signature, oldest first. Only a coarse one has several.
pub const SIGNATURES: Table<Vec<String>> = Table::new("signature");
/// By a hash of its family and then by id, what each finding needs whose signature does not say all.
pub const TRIGGERS: Table<Trigger> = Table::new("trigger");
/// By id, a trigger as the input had it, where the reduced case has it in another form.
pub const INPUT_TRIGGERS: Table<Trigger> = Table::new("input-trigger");
/// The findings that wait to be minimized.
pub const QUEUE: Table<Queued> = Table::new("queue");
/// The submissions that are not finished, with their toolkits. Their ids sort by age.
pub const WAITING: Table<BuildId> = Table::new("waiting");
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
    /// It is in the catalogue.
    Known,
    Reported,
    Duplicate,
    Ignored,
    Fixed,
}

/// Where a finding's case comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// A program that failed.
    #[default]
    Hit,
    /// Another finding, whose case has this signature on another build or architecture.
    Replay,
    /// Another finding, whose report lists this signature but has no case that shows it.
    Unconfirmed,
}

/// One signature with one case. A bug is a finding together with its duplicates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its signature, unless another bug had that first.
    pub id: String,
    /// Empty in records of format 1.
    #[serde(default)]
    pub signature: String,
    pub stage: Stage,
    pub kind: Kind,
    pub title: String,
    pub toolkit: Version,
    /// With those of its duplicates.
    pub hits: u64,
    pub input: Validity,
    pub state: State,
    /// The vendor's number for a reported bug, the other finding for a duplicate, the build for a fixed one, the
    /// entry of the catalogue for a known one.
    pub reference: Option<String>,
    /// Of the reduced case, once there is one.
    pub tokens: Option<usize>,
    pub first_seen: u64,
    pub last_seen: u64,
    /// The builds that the bug was seen, fixed and back in, oldest first.
    #[serde(default)]
    pub builds: Vec<BuildRecord>,
    #[serde(default)]
    pub origin: Origin,
    /// A person has said what it is, so it never becomes a duplicate by itself.
    #[serde(default)]
    pub pinned: bool,
    /// In milliseconds since 1970, or 0. Of two copies of a finding, the one that changed later has the right state.
    #[serde(default)]
    pub state_changed: u64,
    /// The share of `hits` that imports brought, by when each source first saw the bug. So none is counted twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imported_hits: Vec<(u64, u64)>,
}

impl Finding {
    pub fn of(analysis: &Analysis) -> Self {
        let tokens = analysis.is_minimized.then(|| analysis.case.tokens());
        Self { tokens, title: analysis.title(), ..Self::new(&analysis.failure, analysis.build(), analysis.input) }
    }

    pub fn new(failure: &Failure, build: BuildId, input: Validity) -> Self {
        Self {
            id: failure.id.clone(),
            signature: failure.id.clone(),
            stage: failure.stage,
            kind: failure.kind,
            title: failure.title.clone(),
            toolkit: build.version,
            hits: 1,
            input,
            state: State::New,
            reference: None,
            tokens: None,
            first_seen: now(),
            last_seen: now(),
            builds: vec![BuildRecord { build, presence: Presence::Seen }],
            origin: Origin::Hit,
            pinned: false,
            state_changed: 0,
            imported_hits: Vec::new(),
        }
    }

    pub fn is_id(text: &str) -> bool {
        text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub fn is_reduced(&self) -> bool {
        self.tokens.is_some()
    }

    /// Whether another or a smaller case for it is worth a reduction.
    pub(super) fn wants_reducing(&self) -> bool {
        !matches!(self.state, State::Duplicate | State::Ignored | State::Known)
    }

    /// The id of the finding that it is a duplicate of.
    pub fn original(&self) -> Option<&str> {
        self.reference.as_deref().filter(|_| self.state == State::Duplicate)
    }

    pub(super) fn mark(&self) -> (State, Option<&str>) {
        (self.state, self.reference.as_deref())
    }

    pub(super) fn set_mark(&mut self, state: State, reference: Option<String>) {
        let milliseconds = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64);
        self.state = state;
        self.reference = reference;
        self.state_changed = milliseconds.max(self.state_changed + 1);
    }

    /// Of its report's folder.
    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.stage.to_string().trim_end_matches('+'), self.kind, self.id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub case: Case,
    pub toolkit: BuildId,
    pub validity: Validity,
}

impl Input {
    pub fn of(analysis: &Analysis) -> Self {
        Self { case: analysis.case.clone(), toolkit: analysis.build(), validity: analysis.input }
    }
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
    /// Programs whose PTX the evaluator ran, and those on which it gave up.
    #[serde(default)]
    pub evaluated: u64,
    #[serde(default)]
    pub not_evaluated: u64,
    /// Programs whose builds gave different values, of which none could be blamed.
    #[serde(default)]
    pub unexplained: u64,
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
        self.evaluated += more.evaluated;
        self.not_evaluated += more.not_evaluated;
        self.unexplained += more.unexplained;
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
    /// Those of reductions.
    #[serde(default)]
    pub tests: u64,
    pub cpu_seconds: f64,
    pub findings: usize,
}
