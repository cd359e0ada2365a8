//! Edits that succeeded on a text that another success has since replaced.
//!
//! They nearly always hold on the new text too. So they get no test of their own, but are part of each
//! candidate until one succeeds. Only after several failures in a row are they tried by themselves.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::minimize::edit::Edit;
use crate::syntax::{Span, Token};

const MOST_FAILURES: usize = 3;

#[derive(Default)]
pub struct Proven {
    /// For the present text.
    edits: Vec<Edit>,
    /// The edits that failed along with them, and that may have failed because of them.
    pub failed_with: Vec<u64>,
    failures: usize,
    is_being_tested: bool,
}

impl Proven {
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    pub fn add(&mut self, edits: impl Iterator<Item = Edit>, old: &[Token], new: &[Token]) {
        for edit in rebased(edits.collect(), old, new) {
            let overlaps = |first: &Span, second: &Span| {
                first.start < second.end.max(second.start + 1) && second.start < first.end.max(first.start + 1)
            };
            let mut taken = self.edits.iter().flat_map(|other| &other.splices);
            if !taken.any(|(first, _)| edit.splices.iter().any(|(second, _)| overlaps(first, second))) {
                self.edits.push(edit);
            }
        }
    }

    pub fn note_commit(&mut self, old: &[Token], new: &[Token]) {
        *self = Self { edits: rebased(std::mem::take(&mut self.edits), old, new), ..Self::default() };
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

/// Edits of `old` as edits of `new`. A deletion takes what is left of its tokens, and any other splice needs them all.
fn rebased(edits: Vec<Edit>, old: &[Token], new: &[Token]) -> Vec<Edit> {
    let spans = edits.iter().flat_map(|edit| &edit.splices).map(|(span, _)| span.start - 1..span.end);
    let wanted: FxHashSet<u32> = spans.flat_map(|span| &old[span]).map(|token| token.id).collect();
    let positions: FxHashMap<u32, usize> =
        new.iter().map(|token| token.id).zip(0..).filter(|(id, _)| wanted.contains(id)).collect();
    let left = |span: Span| old[span].iter().filter_map(|token| positions.get(&token.id).copied()).collect::<Vec<_>>();
    let edit = |edit: Edit| {
        let mut splices = Vec::new();
        for (span, with) in edit.splices {
            let left = left(if span.is_empty() { span.start - 1..span.end } else { span.clone() });
            match left.first().zip(left.last()) {
                // An insertion has been made already if a new token follows its place.
                Some((_, &last)) if span.is_empty() => {
                    let is_open = new.get(last + 1).map(|token| token.id) == old.get(span.end).map(|token| token.id);
                    splices.push(is_open.then_some((last + 1..last + 1, with))?);
                }
                Some((&first, &last)) if with.is_empty() || left.len() == span.len() => {
                    splices.push((first..last + 1, with))
                }
                None if with.is_empty() => {}
                _ => return None,
            }
        }
        (!splices.is_empty()).then_some(Edit { splices })
    };
    edits.into_iter().filter_map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::{lex_cpp, spell};

    #[test]
    fn an_edit_moves_to_the_new_text_unless_its_tokens_have_changed() {
        let old: Vec<Token> =
            lex_cpp("a b c d e f g").into_iter().zip(1..).map(|(token, id)| Token { id, ..token }).collect();
        let new = Edit::delete(1..3).and(Edit::delete(5..6)).apply(&old);
        let edits = vec![Edit::delete(2..4), Edit::write(4..6, " x "), Edit::write(6..7, " y ")];
        assert_eq!(spell(&Edit::all(rebased(edits, &old, &new)).apply(&new)), "a e y");
    }
}
