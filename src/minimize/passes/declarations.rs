//! Deletes declarations: of any kind, at any level.

use itertools::Itertools;

use super::{Edit, Input, MOST_USES};
use crate::syntax::{Item, ItemKind, TokenKind, Tree};

fn deletable(tree: &Tree) -> impl Iterator<Item = &Item> {
    tree.items.iter().filter(|item| tree.kind(item.span.start) != Some(TokenKind::FileStart))
}

/// Those whose name nothing else mentions, or that share it with an overload or specialization.
pub fn unused(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let namesakes =
        tree.items.iter().filter(|item| !item.is_local).filter_map(Item::name).counts_by(|at| tree.text(at));
    let is_spare = |item: &&Item| {
        let is_shared = !item.is_local
            && item.kind != ItemKind::Namespace
            && item.name().is_some_and(|at| namesakes[tree.text(at)] > 1);
        is_shared
            || item.kind == ItemKind::Using
            || item.names.iter().all(|&name| tree.uses(item, name).next().is_none())
    };
    deletable(tree).filter(is_spare).map(|item| Edit::delete(item.span.clone())).collect()
}

/// What looks like a use may be another thing of that name.
pub fn any(&Input { tree, .. }: &Input) -> Vec<Edit> {
    deletable(tree).map(|item| Edit::delete(item.span.clone())).collect()
}

/// A declaration, with each statement or declaration that mentions it.
pub fn with_uses(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let enclosing = tree.innermost_spans();
    let with_uses = |item: &Item| {
        let name = item.name().filter(|&at| item.kind != ItemKind::Namespace && tree.text(at) != "operator")?;
        let uses: Vec<usize> = tree.uses(item, name).take(MOST_USES + 1).collect();
        let spans = uses.iter().map(|&at| enclosing[at].clone()).chain([item.span.clone()]);
        (1..=MOST_USES).contains(&uses.len()).then(|| Edit::all(spans.map(Edit::delete)))
    };
    deletable(tree).filter_map(with_uses).collect()
}
