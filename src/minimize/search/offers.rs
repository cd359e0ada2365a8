//! The edits on offer, what is known of each, and which to try together next.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::WORTH_BLAMING;
use super::batch::{Batch, Rated};
use super::lane::{Experience, LANES_PER_PASS, Lane, Offer, lane_for};
use super::proven::Proven;
use super::relocation::Relocation;
use crate::minimize::edit::Edit;
use crate::minimize::passes::{Input, passes};
use crate::minimize::weights::Weights;
use crate::minimize::{Answer, Reducer};
use crate::syntax::{Span, Token, Tree};

/// Only a test of an edit by itself makes its failure certain.
const GREATEST_DOUBT: f64 = 0.97;
/// For an edit that removes more than one after which the failure was gone.
const LOSES_THE_FAILURE: f64 = 0.995;
/// The tokens of `{}`.
const EMPTY_BODY: usize = 2;
/// Listing the edits of so many tokens takes about as long as starting a compiler.
const TOKENS_PER_TEST: usize = 300;
const MOST_TESTS_WITHOUT_LISTING: usize = 16;

pub struct Candidate {
    pub pass: &'static str,
    pub tokens: Vec<Token>,
    pub generation: u64,
    /// The text that the edits were made to.
    pub base: Arc<Tree>,
    pub edits: Vec<Chosen>,
    /// The proven edits that it has besides.
    pub proven: Vec<Edit>,
}

pub struct Chosen {
    pub edit: Edit,
    key: u64,
    family: u64,
    lane: usize,
    doubt: f64,
}

#[derive(Default)]
pub struct Offers {
    lanes: Vec<Lane>,
    /// By family.
    failures: FxHashMap<u64, u32>,
    /// Counts the changes to the text.
    pub generation: u64,
    /// From the text that the edits were listed for to the present one.
    listed: Relocation,
    listed_at: u64,
    tests_since_listing: usize,
    running: FxHashSet<u64>,
    failed: FxHashSet<u64>,
    /// For the edits that have been part of a test.
    doubts: FxHashMap<u64, f64>,
    /// The first and last ids of texts without which the failure went away.
    essential: Vec<(u32, u32)>,
    proven: Proven,
    /// The generation and the size at which failed edits were last given another chance.
    round: (u64, usize),
    /// How much more the text may grow. It is finite, so the search ends.
    allowance: f64,
}

impl Offers {
    pub fn new(Experience { mut lanes, failures }: Experience, reducer: &Reducer) -> Self {
        if lanes.is_empty() {
            let places = passes(reducer.language).iter().cartesian_product(0..LANES_PER_PASS);
            lanes.extend(places.map(|(pass, index)| Lane::new(pass, index)));
        }
        let mut offers = Self { lanes, failures, allowance: reducer.tokens() as f64, ..Self::default() };
        offers.start_round(reducer);
        offers.list(reducer);
        offers
    }

    pub fn into_experience(mut self) -> Experience {
        self.lanes.iter_mut().for_each(|lane| lane.is_unlocked = false);
        Experience { lanes: self.lanes, failures: self.failures }
    }

    fn list(&mut self, reducer: &Reducer) {
        let tokens = &reducer.tree.tokens;
        let input = Input { tree: &reducer.tree, knowledge: &reducer.knowledge };
        let weights = Weights::new(&reducer.tree, &reducer.knowledge.references);
        let mut seen = FxHashSet::default();
        for (index, lanes) in self.lanes.chunks_mut(LANES_PER_PASS).enumerate() {
            let pass = lanes[0].pass;
            let edits = if lanes[0].is_active(tokens.len()) { (pass.edits)(&input) } else { Vec::new() };
            for lane in lanes.iter_mut() {
                lane.offers.clear();
                lane.is_unsorted = true;
            }
            for edit in edits.into_iter().filter(|edit| edit.fits(tokens)) {
                let (key, gain) = (edit.key(tokens), weights.gain(&edit, pass.may_grow && self.allowance > 0.0));
                if let Some(gain) = gain.filter(|_| !self.failed.contains(&key) && seen.insert(key)) {
                    let family = (index as u64) << 32 | u64::from(edit.place(tokens));
                    lanes[lane_for(gain)].offers.push(Offer { edit, key, family, gain });
                }
            }
        }
        self.listed = Relocation::from(tokens);
        self.listed_at = self.generation;
        self.tests_since_listing = 0;
        self.doubt_what_removes(&self.essential.clone());
    }

    fn doubt_what_removes(&mut self, texts: &[(u32, u32)]) {
        let ends: FxHashSet<u32> = texts.iter().flat_map(|&(first, last)| [first, last]).collect();
        let positions: FxHashMap<u32, usize> =
            self.listed.old_ids().zip(0..).filter(|(id, _)| ends.contains(id)).collect();
        let spans = texts
            .iter()
            .filter_map(|(first, last)| Some((*positions.get(first)?, *positions.get(last)?)))
            .sorted()
            .collect_vec();
        let removes = |(span, with): &(Span, Vec<Token>)| {
            let mut within = spans[spans.partition_point(|(first, _)| *first < span.start)..]
                .iter()
                .take_while(|(first, _)| *first < span.end);
            with.len() <= EMPTY_BODY && within.any(|(_, last)| *last < span.end)
        };
        // An edit with several splices may put the text somewhere else.
        let is_plain = |edit: &Edit| edit.splices.iter().all(|(_, with)| with.len() <= EMPTY_BODY);
        for lane in self.lanes.iter_mut().filter(|_| !spans.is_empty()) {
            let doubtful =
                lane.offers.iter().filter(|offer| offer.edit.splices.iter().any(removes) && is_plain(&offer.edit));
            self.doubts.extend(doubtful.map(|offer| (offer.key, LOSES_THE_FAILURE)));
            lane.is_unsorted = true;
        }
    }

    /// With nothing left to try: starts another round if this one changed the text, else lets in a finer pass.
    pub fn widen(&mut self, reducer: &Reducer) -> bool {
        if self.listed_at == self.generation {
            let locked = self.lanes.iter_mut().step_by(LANES_PER_PASS).filter(|lane| !lane.is_active(reducer.tokens()));
            match locked.min_by_key(|lane| usize::MAX - lane.pass.comfortable_size) {
                _ if self.round.0 != self.generation => self.start_round(reducer),
                Some(lane) => lane.is_unlocked = true,
                None => return false,
            }
        }
        self.list(reducer);
        true
    }

    fn start_round(&mut self, reducer: &Reducer) {
        self.round = (self.generation, reducer.tokens());
        self.failed.clear();
        self.doubts.clear();
        self.essential.clear();
        self.failures.values_mut().for_each(|failures| *failures = failures.div_ceil(2));
    }

    /// After a step outside the search, which started from `old`.
    pub fn note_change(&mut self, old: &Tree, reducer: &Reducer) {
        if old.tokens.len() != reducer.tokens() {
            self.generation += 1;
            self.proven.note_commit(&old.tokens, &reducer.tree.tokens);
        }
        if 2 * reducer.tokens() < self.round.1 {
            self.start_round(reducer);
        }
        self.list(reducer);
    }

    pub fn note_commit(&mut self, old: &Tree, reducer: &Reducer) {
        self.generation += 1;
        self.proven.note_commit(&old.tokens, &reducer.tree.tokens);
        self.listed = std::mem::take(&mut self.listed).to(&reducer.tree.tokens);
        for lane in &mut self.lanes {
            lane.offers.retain(|offer| offer.edit.splices.iter().all(|(span, _)| self.listed.span(span).is_some()));
        }
    }

    pub fn next_candidate(&mut self, reducer: &Reducer) -> Option<Candidate> {
        let wait = (reducer.tokens() / TOKENS_PER_TEST).min(MOST_TESTS_WITHOUT_LISTING);
        if self.listed_at != self.generation && self.tests_since_listing >= wait {
            self.list(reducer);
        }
        self.tests_since_listing += 1;
        self.sort();
        let mut edits = self.choose(reducer.tokens() > WORTH_BLAMING);
        if self.proven.take_turn(edits.is_empty()) {
            edits.clear();
        } else if edits.is_empty() {
            return None;
        }
        let pass = edits.first().map_or("earlier successes", |first| self.lanes[first.lane].pass.name);
        self.running.extend(edits.iter().map(|chosen| chosen.key));
        let proven = self.proven.edits().to_vec();
        tracing::debug!("{pass}: {} edits, and {} proven ones", edits.len(), proven.len());
        let tokens =
            Edit::all(edits.iter().map(|chosen| chosen.edit.clone()).chain(proven.clone())).apply(&reducer.tree.tokens);
        Some(Candidate { pass, tokens, generation: self.generation, base: reducer.tree.clone(), edits, proven })
    }

    /// The best of the batches of each pass by itself and of all together.
    fn choose(&self, can_blame: bool) -> Vec<Chosen> {
        let rated = |index: usize| {
            let lane = &self.lanes[index];
            lane.offers.iter().filter(|offer| !self.running.contains(&offer.key)).map(move |offer| {
                let doubt = doubt_of(offer, lane.doubt(), &self.doubts, &self.failures);
                let risk = if can_blame && doubt == lane.doubt() { lane.doubt_with_blame() } else { doubt };
                Rated { offer, lane: index, doubt, risk }
            })
        };
        let is_open = |span: &Span| self.listed.span(span).is_some_and(|span| self.proven.is_free(&span));
        let is_free = |offer: &Offer| offer.edit.splices.iter().all(|(span, _)| is_open(span));
        let lanes = 0..self.lanes.len();
        // Edits of different passes get in each other's way, and only errors can tell which did.
        let mixed =
            can_blame.then(|| Batch::of(lanes.clone().map(rated).kmerge_by(|a, b| a.merit() > b.merit()), is_free));
        let batches = lanes.rev().map(|lane| Batch::of(rated(lane), is_free)).chain(mixed);
        let best = batches.max_by(|a, b| a.score().total_cmp(&b.score())).unwrap_or_default();
        let chosen = |Rated { offer, lane, doubt, .. }| {
            Some(Chosen { edit: self.listed.edit(&offer.edit)?, key: offer.key, family: offer.family, lane, doubt })
        };
        best.members.into_iter().filter_map(chosen).collect()
    }

    fn sort(&mut self) {
        for lane in self.lanes.iter_mut().filter(|lane| lane.is_unsorted) {
            let usual = lane.doubt();
            lane.offers.retain(|offer| !self.failed.contains(&offer.key));
            lane.offers.sort_by_cached_key(|offer| {
                let doubt = doubt_of(offer, usual, &self.doubts, &self.failures);
                // Positive floating-point numbers are ordered as their bits are.
                std::cmp::Reverse((offer.gain * (1.0 - doubt) / doubt).to_bits())
            });
            lane.is_unsorted = false;
        }
    }

    /// Says whether to go on from the candidate, which costs `growth` more than the text.
    pub fn note_success(&mut self, candidate: &Candidate, growth: f64) -> bool {
        self.record_success(candidate);
        let may_grow =
            candidate.edits.iter().any(|chosen| self.lanes[chosen.lane].pass.may_grow) && self.allowance > 0.0;
        if growth > -1e-3 {
            self.proven = Proven::default();
            self.allowance -= growth + 1.0;
            self.failed.extend(candidate.edits.iter().map(|chosen| chosen.key));
        }
        growth <= -1e-3 || may_grow
    }

    pub fn note_late_success(&mut self, candidate: &Candidate, reducer: &Reducer) {
        self.record_success(candidate);
        self.proven.add(
            candidate.edits.iter().map(|chosen| chosen.edit.clone()).collect(),
            &candidate.base.tokens,
            &reducer.tree.tokens,
        );
    }

    fn record_success(&mut self, candidate: &Candidate) {
        for (lane, count) in candidate.edits.iter().counts_by(|chosen| chosen.lane) {
            self.lanes[lane].record(count as f64, 0.0, 0.0);
        }
        for chosen in &candidate.edits {
            self.running.remove(&chosen.key);
        }
    }

    /// They do not go with the present text, so what failed along with them gets another chance.
    fn give_up_proven(&mut self) {
        for key in std::mem::take(&mut self.proven).failed_with {
            self.failed.remove(&key);
            self.doubts.remove(&key);
        }
        self.essential.clear();
        self.listed_at = u64::MAX;
    }

    /// Each of `groups` holds, by their indices, edits of which at least one causes an error.
    pub fn note_failure(&mut self, candidate: &Candidate, answer: Answer, groups: &[Vec<usize>]) {
        let edits = &candidate.edits;
        if edits.is_empty() {
            if candidate.generation == self.generation {
                self.give_up_proven();
            }
            return;
        }
        if !candidate.proven.is_empty() {
            self.proven.note_failure(edits.iter().map(|chosen| chosen.key));
        }
        let everything = [(0..edits.len()).collect_vec()];
        let mut rises: FxHashMap<usize, f64> = FxHashMap::default();
        for group in if groups.is_empty() { &everything } else { groups } {
            let chance = 1.0 - group.iter().map(|&index| 1.0 - edits[index].doubt).product::<f64>();
            for chosen in group.iter().map(|&index| &edits[index]) {
                *self.failures.entry(chosen.family).or_default() += u32::from(group.len() == 1);
                // Where the pass nearly always fails, Bayes' rule alone would hardly change the batch.
                let doubt = (chosen.doubt / chance.min(0.8)).min(GREATEST_DOUBT.max(chosen.doubt));
                *rises.entry(chosen.lane).or_default() +=
                    doubt - self.doubts.insert(chosen.key, doubt).unwrap_or(0.0).min(doubt);
            }
        }
        if let [only] = edits.as_slice() {
            self.failed.insert(only.key);
            rises.entry(only.lane).and_modify(|rise| *rise = rise.max(0.5));
            if let ([(span, with)], Answer::Boring) = (only.edit.splices.as_slice(), answer)
                && with.len() <= EMPTY_BODY
                && !span.is_empty()
            {
                let text = (candidate.base.tokens[span.start].id, candidate.base.tokens[span.end - 1].id);
                self.essential.push(text);
                self.doubt_what_removes(&[text]);
            }
        }
        let is_traced = !groups.is_empty() || edits.len() == 1 && answer == Answer::Rejected;
        for (lane, rise) in rises {
            let (errors, others) = if is_traced { (rise, 0.0) } else { (0.0, rise) };
            self.lanes[lane].record(0.0, errors, others);
        }
        for chosen in edits {
            self.running.remove(&chosen.key);
            self.lanes[chosen.lane].is_unsorted = true;
        }
    }
}

/// Its own doubt if it has been tested. Otherwise that of its lane, raised for each failure in its family.
fn doubt_of(offer: &Offer, usual: f64, doubts: &FxHashMap<u64, f64>, failures: &FxHashMap<u64, u32>) -> f64 {
    let by_family = || {
        failures
            .get(&offer.family)
            .filter(|failures| **failures > 0)
            .map(|&failures| 1.0 - (1.0 - usual) / f64::from(1 + 3 * failures))
    };
    doubts.get(&offer.key).copied().or_else(by_family).unwrap_or(usual)
}
