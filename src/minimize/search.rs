//! Tries edits in the order of what they are expected to free, several at a time.
//!
//! Each pass learns how often its edits succeed and how many of them can go into one candidate. A
//! success on a text that has since changed is tried again on the new text, first and together with
//! any others.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Edit;
use super::passes::{Input, Pass, passes};
use super::weights::Weights;
use super::{Answer, Reducer};
use crate::syntax::Token;

/// How quickly a pass's record fades, since what works changes as the text shrinks.
const MEMORY: f64 = 0.94;

struct Offer {
    edit: Edit,
    key: u64,
    gain: f64,
}

/// One pass, its record, and its edits for the current text, the best last.
struct Lane {
    pass: &'static Pass,
    offers: Vec<Offer>,
    successes: f64,
    trials: f64,
    batch: usize,
    /// Set for a pass that the text is too large for, once the others have nothing left.
    is_unlocked: bool,
}

struct Candidate {
    lane: usize,
    keys: Vec<u64>,
    tokens: Vec<Token>,
    generation: u64,
}

#[derive(Default)]
struct Search {
    lanes: Vec<Lane>,
    /// Failed alone in this round, or being tested.
    closed: FxHashSet<u64>,
    /// For edits that failed in a group, the largest group to try them in next.
    group_limits: FxHashMap<u64, usize>,
    /// Succeeded on an earlier text.
    proven: FxHashSet<u64>,
    generation: u64,
    round_began_at: u64,
}

impl Reducer<'_> {
    /// Runs until no single edit of any pass is interesting.
    pub(super) fn search(&mut self) -> Result<()> {
        let new_lane = |pass: &'static Pass| Lane {
            pass,
            offers: Vec::new(),
            successes: 2.0 * pass.promise,
            trials: 2.0,
            batch: 1,
            is_unlocked: false,
        };
        let mut search = Search { lanes: passes(self.language).iter().map(new_lane).collect(), ..Search::default() };
        let (requests, inbox) = crossbeam_channel::unbounded::<(Candidate, &str)>();
        let (replies, outbox) = crossbeam_channel::unbounded();
        let tester = self.tester.clone();
        std::thread::scope(|scope| {
            for _ in 0..self.jobs {
                let (inbox, replies, tester) = (inbox.clone(), replies.clone(), &tester);
                scope.spawn(move || {
                    inbox.iter().try_for_each(|(candidate, pass)| {
                        replies.send((tester.test(&candidate.tokens, pass), candidate)).map_err(drop)
                    })
                });
            }
            let (requests, mut running) = (requests, 0);
            drop(replies);
            search.refill(self);
            loop {
                while running < self.jobs
                    && let Some(candidate) = search.next_candidate(&self.tree.tokens)
                {
                    let pass = search.lanes[candidate.lane].pass.name;
                    requests.send((candidate, pass)).ok();
                    running += 1;
                }
                if running > 0 {
                    let (answer, candidate) = outbox.recv()?;
                    running -= 1;
                    if let Some(tokens) = search.learn(candidate, answer? == Answer::Interesting, self) {
                        self.commit(tokens);
                        search.refill(self);
                    }
                } else if search.widen(self.tree.tokens.len()) {
                    search.refill(self);
                } else {
                    return Ok(());
                }
            }
        })
    }
}

impl Lane {
    fn is_active(&self, tokens: usize) -> bool {
        self.is_unlocked || tokens <= self.pass.comfortable_size
    }

    fn score(&self) -> Option<f64> {
        let batch = self.offers.iter().rev().take(self.batch);
        self.offers.last().map(|_| (self.successes + 0.01) / self.trials * batch.map(|offer| offer.gain).sum::<f64>())
    }
}

impl Search {
    fn refill(&mut self, reducer: &Reducer) {
        let tokens = &reducer.tree.tokens;
        let (weights, input) = (Weights::new(&reducer.tree), Input::new(&reducer.tree, &reducer.pinned));
        let mut seen = FxHashSet::default();
        for lane in &mut self.lanes {
            let edits = if lane.is_active(tokens.len()) { (lane.pass.edits)(&input) } else { Vec::new() };
            let offers = edits
                .into_iter()
                .filter(|edit| edit.fits(tokens))
                .filter_map(|edit| Some(Offer { gain: weights.gain(&edit)?, key: edit.key(tokens), edit }));
            lane.offers = offers.filter(|offer| !self.closed.contains(&offer.key) && seen.insert(offer.key)).collect();
            lane.offers.sort_by(|a, b| a.gain.total_cmp(&b.gain));
        }
    }

    /// With nothing left to try: starts another round if this one changed the text, else lets in a finer pass.
    fn widen(&mut self, tokens: usize) -> bool {
        let locked = self
            .lanes
            .iter_mut()
            .filter(|lane| !lane.is_active(tokens))
            .min_by_key(|lane| usize::MAX - lane.pass.comfortable_size);
        if self.round_began_at != self.generation {
            self.round_began_at = self.generation;
            self.closed.clear();
            self.group_limits.clear();
            return true;
        }
        locked.map(|lane| lane.is_unlocked = true).is_some()
    }

    fn next_candidate(&mut self, tokens: &[Token]) -> Option<Candidate> {
        let proven = std::mem::take(&mut self.proven);
        let is_proven = |offer: &Offer| proven.contains(&offer.key);
        let rebased = self.lanes.iter().position(|lane| !proven.is_empty() && lane.offers.iter().any(is_proven));
        let (lane, offers): (usize, Vec<Offer>) = match rebased {
            Some(lane) => (
                lane,
                self.lanes
                    .iter_mut()
                    .flat_map(|lane| lane.offers.extract_if(.., |offer| is_proven(offer)).collect_vec())
                    .collect(),
            ),
            None => {
                let scores = self.lanes.iter().enumerate().filter_map(|(index, lane)| Some((index, lane.score()?)));
                let (lane, _) = scores.rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
                (lane, self.take_batch(lane))
            }
        };
        let keys: Vec<u64> = offers.iter().map(|offer| offer.key).collect();
        self.closed.extend(&keys);
        let tokens = Edit::all(offers.into_iter().map(|offer| offer.edit)).apply(tokens);
        Some(Candidate { lane, keys, tokens, generation: self.generation })
    }

    /// The best edits of a lane that do not touch each other.
    fn take_batch(&mut self, lane: usize) -> Vec<Offer> {
        let Lane { offers, batch, .. } = &mut self.lanes[lane];
        let (mut taken, mut passed_over, mut size) = (Vec::new(), Vec::new(), *batch);
        let mut occupied: BTreeMap<usize, usize> = BTreeMap::new();
        while taken.len() < size
            && let Some(offer) = offers.pop()
        {
            let limit = self.group_limits.get(&offer.key).copied().unwrap_or(usize::MAX);
            let mut spans = offer.edit.splices.iter().map(|(span, _)| span);
            let touches = spans.any(|span| {
                occupied.range(..span.end.max(span.start + 1)).next_back().is_some_and(|(_, &end)| end > span.start)
            });
            if touches || limit <= taken.len() {
                passed_over.push(offer);
            } else {
                size = size.min(limit);
                occupied.extend(offer.edit.splices.iter().map(|(span, _)| (span.start, span.end.max(span.start + 1))));
                taken.push(offer);
            }
        }
        offers.extend(passed_over.into_iter().rev());
        taken
    }

    /// Returns the text to go on from, if the candidate is it.
    fn learn(&mut self, candidate: Candidate, is_interesting: bool, reducer: &Reducer) -> Option<Vec<Token>> {
        let (lane, size) = (&mut self.lanes[candidate.lane], candidate.keys.len());
        lane.successes = lane.successes * MEMORY + f64::from(u8::from(is_interesting));
        lane.trials = lane.trials * MEMORY + if is_interesting || size == 1 { 1.0 } else { 0.5 };
        lane.batch = if !is_interesting {
            (size / 2).max(1)
        } else if lane.successes > 0.5 * lane.trials {
            size * 2
        } else {
            size
        };
        if is_interesting && candidate.generation == self.generation {
            self.generation += 1;
            return Some(candidate.tokens);
        }
        if is_interesting || size > 1 {
            for key in candidate.keys {
                self.closed.remove(&key);
                if is_interesting {
                    self.proven.insert(key);
                } else {
                    self.group_limits.insert(key, size / 2);
                }
            }
            self.refill(reducer);
        }
        None
    }
}
