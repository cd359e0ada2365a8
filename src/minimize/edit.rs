//! A change to a token list: some spans, each with what replaces it.

use std::hash::{Hash, Hasher};

use crate::syntax::{Span, Token, TokenKind, Tree, lex_cpp};

#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// In order and apart.
    pub splices: Vec<(Span, Vec<Token>)>,
}

impl Edit {
    pub fn delete(span: Span) -> Self {
        Self::replace(span, [])
    }

    pub fn replace(span: Span, with: impl Into<Vec<Token>>) -> Self {
        Self { splices: vec![(span, with.into())] }
    }

    pub fn write(span: Span, text: &str) -> Self {
        Self::replace(span, lex_cpp(text))
    }

    /// Deletes what `outer` has around `inner`.
    pub fn keep(outer: Span, inner: Span) -> Self {
        Self::all([Self::delete(outer.start..inner.start), Self::delete(inner.end..outer.end)])
    }

    /// Deletes one entry of a list, with a separator.
    pub fn delete_element(elements: &[Span], index: usize) -> Self {
        Self::delete(match (elements.get(index + 1), index.checked_sub(1)) {
            (Some(next), _) => elements[index].start..next.start,
            (None, Some(previous)) => elements[previous].end..elements[index].end,
            (None, None) => elements[index].clone(),
        })
    }

    /// Where two overlap, the one that starts first wins, and of those the longer.
    pub fn all(edits: impl IntoIterator<Item = Self>) -> Self {
        let mut splices: Vec<_> = edits
            .into_iter()
            .flat_map(|edit| edit.splices)
            .filter(|(span, with)| !span.is_empty() || !with.is_empty())
            .collect();
        splices.sort_by_key(|(span, _)| (span.start, !span.is_empty(), usize::MAX - span.end));
        let mut done = 0;
        splices.retain(|(span, _)| {
            let is_free = span.start >= done && span.start <= span.end;
            done = if is_free { span.end } else { done };
            is_free
        });
        Self { splices }
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn apply(&self, tokens: &[Token]) -> Vec<Token> {
        self.apply_within(tokens, 0..tokens.len())
    }

    /// The tokens of `within` after the splices that lie in it. New tokens have no id yet.
    pub fn apply_within(&self, tokens: &[Token], within: Span) -> Vec<Token> {
        let mut result = Vec::new();
        let mut done = within.start;
        for (span, with) in self.splices.iter().filter(|(span, _)| within.start <= span.start && span.end <= within.end)
        {
            result.extend_from_slice(&tokens[done..span.start]);
            result.extend(with.iter().map(|token| Token { id: 0, ..token.clone() }));
            done = span.end;
        }
        result.extend_from_slice(&tokens[done..within.end]);
        result
    }

    /// The same for this edit in a later text, as long as the tokens at its ends are still there.
    pub fn key(&self, tokens: &[Token]) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for (span, with) in &self.splices {
            [span.start, span.end.max(1) - 1].map(|at| tokens.get(at).map(|token| token.id)).hash(&mut hasher);
            with.iter().for_each(|token| token.text.hash(&mut hasher));
        }
        hasher.finish()
    }

    /// The id of the token at which its longest splice starts.
    pub fn place(&self, tokens: &[Token]) -> u32 {
        let longest = self.splices.iter().map(|(span, _)| span).max_by_key(|span| span.len());
        longest.and_then(|span| tokens.get(span.start)).map_or(0, |token| token.id)
    }

    /// Whether it lies inside the tokens and leaves the first file its name.
    pub fn fits(&self, tokens: &[Token]) -> bool {
        self.splices.iter().all(|(span, _)| 0 < span.start && span.start <= span.end && span.end <= tokens.len())
    }

    /// What is saved by `measure`, which adds up over tokens.
    pub fn saving(&self, removed: impl Fn(Span) -> f64, measure: impl Fn(&Token) -> f64) -> f64 {
        self.splices.iter().map(|(span, with)| removed(span.clone()) - with.iter().map(&measure).sum::<f64>()).sum()
    }
}

/// Every accepted edit lowers the sum of this, so the search ends. It is the count of tokens first;
/// then a name costs more than a literal, and a long literal more than a short one.
pub fn cost(token: &Token) -> f64 {
    match token.kind {
        TokenKind::Quoted | TokenKind::Directive => 1.0 + token.text.len() as f64 / 16.0,
        TokenKind::Number => 1.0 + token.text.len() as f64 / 256.0,
        TokenKind::Word if token.is_identifier() => 1.25 + token.text.matches('.').count() as f64 / 8.0,
        TokenKind::Word if !token.is("int") => 1.125,
        _ => 1.0,
    }
}

pub fn total_cost(tokens: &[Token]) -> f64 {
    tokens.iter().map(cost).sum()
}

/// Replaces each use of `word` in `span`.
pub fn substitute(tree: &Tree, span: Span, word: &str, with: &[Token]) -> Edit {
    Edit::all(tree.occurrences_in(word, span).iter().map(|&at| Edit::replace(at..at + 1, with)))
}

pub fn parenthesized(tokens: &[Token]) -> Vec<Token> {
    if tokens.len() == 1 { tokens.to_vec() } else { [&lex_cpp("(")[..], tokens, &lex_cpp(")")[..]].concat() }
}
