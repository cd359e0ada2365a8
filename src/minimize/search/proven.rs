//! Edits that succeeded on a text that another success has since replaced.
//!
//! They nearly always hold on the new text too. So they get no test of their own, but are part of each
//! candidate until one succeeds. Only after several failures in a row are they tried by themselves.

use super::batch::Occupied;
use super::relocation::Relocation;
use crate::minimize::edit::Edit;
use crate::syntax::{Span, Token};

const MOST_FAILURES: usize = 3;

#[derive(Default)]
pub struct Proven {
    /// For the present text.
    edits: Vec<Edit>,
    occupied: Occupied,
    /// The edits that failed along with them, and that may have failed because of them.
    pub failed_with: Vec<u64>,
    failures: usize,
    is_being_tested: bool,
}

impl Proven {
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// Whether none of them touches the span.
    pub fn is_free(&self, span: &Span) -> bool {
        self.occupied.is_free(span)
    }

    /// Takes what is left to do of edits of `old`, as edits of `new`.
    pub fn add(&mut self, edits: Vec<Edit>, old: &[Token], new: &[Token]) {
        if edits.is_empty() {
            return;
        }
        let relocation = Relocation::from(old).to(new);
        for edit in edits.into_iter().filter_map(|edit| relocation.edit(&relocation.remainder(edit)?)) {
            if self.occupied.has_room_for(&edit) {
                self.occupied.add(&edit);
                self.edits.push(edit);
            }
        }
    }

    pub fn note_commit(&mut self, old: &[Token], new: &[Token]) {
        let edits = std::mem::take(self).edits;
        self.add(edits, old, new);
    }

    pub fn note_failure(&mut self, keys: impl Iterator<Item = u64>) {
        self.failures += 1;
        self.failed_with.extend(keys);
    }

    /// Whether they are to be tested by themselves now. It says so once.
    pub fn take_turn(&mut self, is_idle: bool) -> bool {
        let is_due = !self.edits.is_empty() && !self.is_being_tested && (is_idle || self.failures >= MOST_FAILURES);
        self.is_being_tested |= is_due;
        is_due
    }
}
