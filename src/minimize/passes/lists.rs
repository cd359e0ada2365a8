//! Deletes entries of a comma-separated list, or the whole content of brackets.

use super::{Edit, Input};
use crate::syntax::{ItemKind, Span};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let groups = || (0..tree.tokens.len()).filter(|&at| tree.closer(at).is_some() && !tree.has(tree.inside(at), ";"));
    let after_colons = tree.items.iter().filter_map(|item| Some(item.colon? + 1..item.body?));
    let declarators = tree
        .items_of(ItemKind::Variable)
        .filter(|item| item.names.len() > 1)
        .map(|item| item.names[0]..tree.end_before_semicolon(item));
    let lists =
        groups().map(|open| tree.inside(open)).chain(after_colons).chain(declarators).map(|span| tree.split(span, ","));
    let singly = |elements: Vec<Span>| (0..elements.len()).map(move |index| Edit::delete_element(&elements, index));
    lists
        .filter(|elements| elements.len() > 1)
        .flat_map(|elements| in_runs(&elements).into_iter().chain(singly(elements)))
        .chain(groups().map(|open| Edit::delete(tree.inside(open))))
        .collect()
}

/// A long list is data, of which little matters: its ends go, and then its parts.
fn in_runs(elements: &[Span]) -> Vec<Edit> {
    const LONG: usize = 12;
    const PARTS: usize = 8;
    let Some(last) = elements.last().filter(|_| elements.len() > LONG) else { return Vec::new() };
    let kept = std::iter::successors(Some(1), |count| Some(count * PARTS)).take_while(|&count| count < elements.len());
    let ends = kept.map(|count| Edit::delete(elements[count - 1].end..last.end));
    let starts = (0..PARTS).map(|part| elements[part * elements.len() / PARTS].start).collect::<Vec<_>>();
    ends.chain(starts.windows(2).map(|part| Edit::delete(part[0]..part[1]))).collect()
}
