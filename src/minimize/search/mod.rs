//! Tries edits in the order of what they are expected to free, several at a time.
//!
//! Each edit has a chance of failing, which starts as that of its pass. A candidate takes as many edits
//! as make its expected gain greatest. When it fails, the chances rise: for the edits that its errors
//! point to, or for all of them if there are no errors.

mod batch;
mod blame;
mod lane;
mod offers;
mod proven;
mod relocation;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use anyhow::Result;

pub(super) use self::lane::Experience;
use self::offers::{Candidate, Offers};
use super::edit::total_cost;
use super::tester::{Complaint, Tester};
use super::{Answer, Reducer, SMALL};
use crate::syntax::Layout;

/// In a smaller text nearly every edit is near every error.
const WORTH_BLAMING: usize = 400;
/// The compiler is asked again what is used once this share of the text is left,
const SLICE_AT: f64 = 0.7;
/// or after so many edits, which may have cut a chain of instantiations.
const SLICE_AFTER_COMMITS: u64 = 16;

impl Reducer<'_> {
    /// Runs until no more than `size` tokens are left, which it says, or until no single edit of any pass is interesting.
    pub fn search_down_to(&mut self, size: usize) -> Result<bool> {
        let (requests, inbox) = crossbeam_channel::unbounded::<Candidate>();
        let (replies, outbox) = crossbeam_channel::unbounded();
        let tester = self.tester.clone();
        std::thread::scope(|scope| {
            for _ in 0..self.jobs {
                let (inbox, replies, tester) = (inbox.clone(), replies.clone(), &tester);
                scope.spawn(move || {
                    inbox.iter().try_for_each(|candidate| {
                        let outcome = catch_unwind(AssertUnwindSafe(|| try_out(tester, &candidate)));
                        replies.send((candidate, outcome)).map_err(drop)
                    })
                });
            }
            let (requests, mut running) = (requests, 0);
            let mut offers = Offers::new(std::mem::take(&mut self.experience), self);
            let mut sliced = None;
            while self.tokens() > size {
                if self.is_due_for_slicing(sliced, offers.generation) {
                    let old = self.tree.clone();
                    self.slice()?;
                    if self.is_due_for_entering() {
                        self.enter_deepest()?;
                        self.entered_at = self.tokens();
                    }
                    offers.note_change(&old, self);
                    sliced = Some((self.tokens(), offers.generation));
                }
                while running < self.jobs
                    && let Some(candidate) = offers.next_candidate(self)
                {
                    requests.send(candidate).ok();
                    running += 1;
                }
                if running > 0 {
                    let (candidate, outcome) = outbox.recv()?;
                    running -= 1;
                    let (answer, complaints) = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
                    self.learn(&mut offers, candidate, answer, &complaints);
                } else if sliced.is_some_and(|(_, generation)| generation != offers.generation) && self.can_be_sliced()
                {
                    sliced = None;
                } else if !offers.widen(self) {
                    break;
                }
            }
            self.experience = offers.into_experience();
            Ok(self.tokens() <= size)
        })
    }

    fn can_be_sliced(&self) -> bool {
        self.is_cpp() && !self.knowledge.pinned.is_empty() && (self.tokens() > SMALL || self.tree.has_templates())
    }

    fn is_due_for_entering(&self) -> bool {
        // A front end that names the place has named the deepest one.
        let is_at_place =
            !self.tester.oracle.depends_on_kernels() && self.tree.tokens.iter().any(|token| token.is_blamed);
        !self.is_exploring && !is_at_place && self.tokens() > SMALL && self.tokens() < self.entered_at / 3
    }

    /// `last` has the size and the generation of the text that was sliced last.
    fn is_due_for_slicing(&self, last: Option<(usize, u64)>, generation: u64) -> bool {
        let is_outdated = |(tokens, then): (usize, u64)| {
            self.tokens() as f64 <= SLICE_AT * tokens as f64 || generation >= then + SLICE_AFTER_COMMITS
        };
        self.can_be_sliced() && last.is_none_or(is_outdated)
    }

    fn learn(&mut self, offers: &mut Offers, candidate: Candidate, answer: Answer, complaints: &[Complaint]) {
        if answer != Answer::Interesting {
            let suspects = blame::suspects(&candidate, complaints);
            offers.note_failure(&candidate, answer, &suspects);
        } else if candidate.generation != offers.generation {
            offers.note_late_success(&candidate, self);
        } else if offers.note_success(&candidate, total_cost(&candidate.tokens) - total_cost(&self.tree.tokens)) {
            self.commit(candidate.tokens);
            offers.note_commit(&candidate.base, self);
        }
    }
}

fn try_out(tester: &Tester, candidate: &Candidate) -> Result<(Answer, Vec<Complaint>)> {
    if candidate.edits.len() > 1 && candidate.tokens.len() > WORTH_BLAMING {
        tester.diagnose(&candidate.tokens, Layout::Readable, candidate.pass)
    } else {
        Ok((tester.test(&candidate.tokens, candidate.pass)?, Vec::new()))
    }
}
