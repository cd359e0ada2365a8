//! Moves edits from the text that they were made for to a newer one.

use crate::minimize::edit::Edit;
use crate::syntax::{Span, Token};

/// For each token of the old text, its id and its position now.
#[derive(Default)]
pub struct Relocation(Vec<(u32, Option<usize>)>);

impl Relocation {
    pub fn from(old: &[Token]) -> Self {
        Self(old.iter().enumerate().map(|(at, token)| (token.id, Some(at))).collect())
    }

    pub fn to(mut self, new: &[Token]) -> Self {
        let mut now = new.iter().enumerate().peekable();
        let newest = self.old_ids().max().unwrap_or(0);
        // Edits keep the order of the tokens that stay, and new tokens have greater ids.
        for (id, position) in &mut self.0 {
            while now.next_if(|(_, token)| token.id > newest).is_some() {}
            *position = now.next_if(|(_, token)| token.id == *id).map(|(at, _)| at);
        }
        self
    }

    pub fn old_ids(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|(id, _)| *id)
    }

    /// Where a span is now, if the tokens at its ends are still there. An empty one follows the token before it.
    pub fn span(&self, span: &Span) -> Option<Span> {
        let end = self.0[span.end - 1].1? + 1;
        Some(if span.is_empty() { end } else { self.0[span.start].1? }..end)
    }

    pub fn edit(&self, edit: &Edit) -> Option<Edit> {
        let splices = edit.splices.iter().map(|(span, with)| Some((self.span(span)?, with.clone())));
        Some(Edit { splices: splices.collect::<Option<_>>()? })
    }

    /// What an edit has still to do, in terms of the old text. A deletion takes what is left of its tokens, and any
    /// other splice needs them all.
    pub fn remainder(&self, edit: Edit) -> Option<Edit> {
        let mut splices = Vec::new();
        for (span, with) in edit.splices {
            let mut left = span.clone().filter(|&at| self.0[at].1.is_some());
            if with.is_empty() {
                splices.extend(left.next().map(|first| (first..left.next_back().unwrap_or(first) + 1, with)));
                continue;
            }
            // An insertion has been made already if a new token follows its place.
            let is_made = span.is_empty() && self.0.get(span.end).is_some_and(|(_, next)| *next != self.end_of(&span));
            if is_made || left.count() < span.len() {
                return None;
            }
            splices.push((span, with));
        }
        (!splices.is_empty()).then_some(Edit { splices })
    }

    fn end_of(&self, span: &Span) -> Option<usize> {
        self.span(span).map(|span| span.end)
    }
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
        let relocation = Relocation::from(&old).to(&new);
        let edits = [Edit::delete(2..4), Edit::write(4..6, " x "), Edit::write(6..7, " y "), Edit::write(5..5, " z ")];
        let moved = edits.into_iter().filter_map(|edit| relocation.edit(&relocation.remainder(edit)?));
        assert_eq!(spell(&Edit::all(moved).apply(&new)), "a e y");
    }
}
