//! One pass's edits of about one size, and how such edits have fared.

use rustc_hash::FxHashMap;

use crate::minimize::edit::Edit;
use crate::minimize::passes::Pass;

/// How quickly a pass's record fades, since what works changes as the text shrinks.
const MEMORY: f64 = 0.94;
/// An error names the edit that caused it, and one compile finds many. So it costs this share of a failure that has to be bisected.
const COST_OF_AN_ERROR: f64 = 0.1;

/// The gains at which a pass's lanes part. What frees much is most often needed, and says little about the small edits.
const GAINS: [f64; 3] = [12.0, 60.0, 300.0];
pub const LANES_PER_PASS: usize = GAINS.len() + 1;
/// From one lane to the next, the odds of success are at first taken to fall by this.
const ODDS_PER_LANE: f64 = 0.55;

pub fn lane_for(gain: f64) -> usize {
    GAINS.partition_point(|&limit| limit <= gain)
}

/// What one search hands on to the next.
#[derive(Default)]
pub struct Experience {
    pub(super) lanes: Vec<Lane>,
    /// For a [family](Offer::family), how many of its edits have failed.
    pub(super) failures: FxHashMap<u64, u32>,
}

pub struct Offer {
    pub edit: Edit,
    pub key: u64,
    /// The same for the edits of one pass at one place, which tend to fail together.
    pub family: u64,
    pub gain: f64,
}

pub struct Lane {
    pub pass: &'static Pass,
    /// The best first, unless `is_unsorted`.
    pub offers: Vec<Offer>,
    pub is_unsorted: bool,
    /// Set for a pass that the text is too large for, once the others have nothing left.
    pub is_unlocked: bool,
    /// Counts of edits.
    successes: f64,
    errors: f64,
    other_failures: f64,
}

impl Lane {
    pub fn new(pass: &'static Pass, index: usize) -> Self {
        let odds = pass.promise / (1.0 - pass.promise) * ODDS_PER_LANE.powi(index as i32);
        let failures = 1.0 / (1.0 + odds);
        Self {
            pass,
            offers: Vec::new(),
            is_unsorted: false,
            is_unlocked: false,
            successes: 2.0 * (1.0 - failures),
            errors: failures,
            other_failures: failures,
        }
    }

    pub fn is_active(&self, tokens: usize) -> bool {
        self.is_unlocked || tokens <= self.pass.comfortable_size
    }

    /// The chance that an edit fails, when nothing else is known of it.
    pub fn doubt(&self) -> f64 {
        self.share_of(self.errors + self.other_failures)
    }

    /// The same, with errors counted by what they cost where they can be traced to their edits.
    pub fn doubt_with_blame(&self) -> f64 {
        self.share_of(COST_OF_AN_ERROR * self.errors + self.other_failures)
    }

    fn share_of(&self, failures: f64) -> f64 {
        (failures + 0.1) / (failures + self.successes + 0.12)
    }

    pub fn record(&mut self, successes: f64, errors: f64, other_failures: f64) {
        let memory = MEMORY.powf((successes + errors + other_failures).min(2.0));
        self.successes = self.successes * memory + successes;
        self.errors = self.errors * memory + errors;
        self.other_failures = self.other_failures * memory + other_failures;
        self.is_unsorted = true;
    }
}
