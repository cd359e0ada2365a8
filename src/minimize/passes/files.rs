//! Empties a file, or merges it into the one before.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Edit, Input};
use crate::syntax::{Span, TokenKind};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let starts = (0..tree.tokens.len()).filter(|&at| tree.kind(at) == Some(TokenKind::FileStart));
    let files: Vec<Span> = starts.chain([tree.tokens.len()]).tuple_windows().map(|(start, end)| start..end).collect();
    let outermost = |file: &Span| {
        let items = tree
            .items
            .iter()
            .filter(|item| item.parent.is_none() && item.span.start > file.start && item.span.end <= file.end);
        items.map(|item| (item.span.clone(), item.span.clone().map(|at| tree.text(at)).join(" "))).collect_vec()
    };
    let merged = |(earlier, later): (&Span, &Span)| {
        // Both files hold the text of the headers that they share.
        let known: FxHashSet<String> = outermost(earlier).into_iter().map(|(_, text)| text).collect();
        let repeated = outermost(later).into_iter().filter(|(_, text)| known.contains(text)).map(|(span, _)| span);
        [
            Edit::all(repeated.chain(std::iter::once(later.start..later.start + 1)).map(Edit::delete)),
            Edit::delete(later.clone()),
        ]
    };
    files.iter().tuple_windows().flat_map(merged).collect()
}
