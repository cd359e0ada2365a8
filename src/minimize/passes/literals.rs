//! Shortens strings and numbers.

use super::{Edit, Input};
use crate::syntax::TokenKind;

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let simpler = |at: usize| {
        let is_constraint = tree.text(at + 1) == "(" || tree.before(at) == "extern";
        let texts: &[&str] = match tree.kind(at) {
            Some(TokenKind::Quoted) if tree.text(at).ends_with('"') && !is_constraint => &["\"\""],
            Some(TokenKind::Number) => &["1", "0", "2"],
            _ => &[],
        };
        texts.iter().map(move |text| Edit::write(at..at + 1, text))
    };
    (0..tree.tokens.len()).flat_map(simpler).collect()
}
