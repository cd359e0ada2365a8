//! Chooses the edits of the next candidate.

use std::collections::BTreeMap;

use super::lane::Offer;
use crate::minimize::edit::Edit;
use crate::syntax::Span;

/// A batch is complete when so many edits in a row did not suit it.
const PATIENCE: usize = 64;
/// A test that fails ends sooner than one that succeeds, which makes a risk worth taking.
const COST_OF_FAILING: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct Rated<'a> {
    pub offer: &'a Offer,
    pub lane: usize,
    /// The chance that it fails.
    pub doubt: f64,
    /// The same, with each kind of failure counted by the tests that it takes to find the edit.
    pub risk: f64,
}

impl Rated<'_> {
    pub fn merit(&self) -> f64 {
        self.expected_gain() / self.risk
    }

    fn expected_gain(&self) -> f64 {
        self.offer.gain * (1.0 - self.doubt)
    }
}

/// Edits that do not touch each other.
#[derive(Default)]
pub struct Batch<'a> {
    pub members: Vec<Rated<'a>>,
    occupied: Occupied,
    /// What is left after the edits that errors point to have been taken out.
    gain: f64,
    /// The negative logarithm of the chance of success.
    risk: f64,
}

impl<'a> Batch<'a> {
    /// Takes edits, the best first, while the gain that each adds outweighs the risk that it adds.
    /// `is_free` says whether a span may be edited at all.
    pub fn of(offers: impl Iterator<Item = Rated<'a>>, is_free: impl Fn(&Offer) -> bool) -> Self {
        let (mut batch, mut passed_over) = (Self::default(), 0);
        for rated in offers {
            if rated.expected_gain() < batch.gain * rated.risk * COST_OF_FAILING {
                passed_over += 1;
            } else if batch.occupied.has_room_for(&rated.offer.edit) && is_free(rated.offer) {
                batch.occupied.add(&rated.offer.edit);
                batch.gain += rated.expected_gain() / (1.0 - rated.risk);
                batch.risk -= (1.0 - rated.risk).ln();
                batch.members.push(rated);
            }
            if passed_over > PATIENCE {
                break;
            }
        }
        batch
    }

    /// The gain to be expected for the time that the test takes.
    pub fn score(&self) -> f64 {
        let chance = (-self.risk).exp();
        self.gain * chance / (chance + (1.0 - chance) * COST_OF_FAILING)
    }
}

/// The tokens that some edits touch. An insertion takes up the token after it.
#[derive(Default)]
pub struct Occupied(BTreeMap<usize, usize>);

impl Occupied {
    pub fn is_free(&self, span: &Span) -> bool {
        self.0.range(..end_of(span)).next_back().is_none_or(|(_, &end)| end <= span.start)
    }

    pub fn has_room_for(&self, edit: &Edit) -> bool {
        edit.splices.iter().all(|(span, _)| self.is_free(span))
    }

    pub fn add(&mut self, edit: &Edit) {
        self.0.extend(edit.splices.iter().map(|(span, _)| (span.start, end_of(span))));
    }
}

fn end_of(span: &Span) -> usize {
    span.end.max(span.start + 1)
}
