//! Deletes declarations: of any kind, at any level.

use itertools::Itertools;

use super::{Edit, Input, MOST_USES};
use crate::syntax::{Item, ItemKind, TokenKind, Tree};

fn deletable(tree: &Tree) -> impl Iterator<Item = &Item> {
    tree.items.iter().filter(|item| tree.kind(item.span.start) != Some(TokenKind::FileStart))
}

/// Those whose name nothing else mentions, or that the compiler never resolved a name to.
pub fn unused(&Input { tree, knowledge }: &Input) -> Vec<Edit> {
    let is_spare = |item: &&Item| {
        let is_unreferenced = item.kind != ItemKind::Namespace
            && !tree.is_specialization(item)
            && knowledge.references.is_unreferenced(tree, item);
        let is_empty_namespace =
            item.kind == ItemKind::Namespace && item.body.is_some_and(|body| tree.inside(body).is_empty());
        is_unreferenced || is_empty_namespace || item.names.iter().all(|&name| tree.uses(item, name).next().is_none())
    };
    deletable(tree).filter(is_spare).map(|item| Edit::delete(item.span.clone())).collect()
}

/// Those that share their name with an overload, a specialization or a redeclaration.
pub fn overloads(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let scope_and_name = |item: &Item| {
        let class = item.parent.filter(|_| tree.class_of(item).is_some());
        item.name().filter(|_| !item.is_local && item.kind != ItemKind::Namespace).map(|at| (class, tree.text(at)))
    };
    let namesakes = tree.items.iter().filter_map(scope_and_name).counts();
    let is_shared = |item: &&Item| {
        let is_only_definition = item.kind == ItemKind::Class && item.body.is_some() && !tree.is_specialization(item);
        item.kind == ItemKind::Using
            || tree.has_no_result(item)
            || !is_only_definition && scope_and_name(item).is_some_and(|key| namesakes[&key] > 1)
    };
    deletable(tree).filter(is_shared).map(|item| Edit::delete(item.span.clone())).collect()
}

/// What looks like a use may be another thing of that name.
pub fn any(&Input { tree, .. }: &Input) -> Vec<Edit> {
    deletable(tree).map(|item| Edit::delete(item.span.clone())).collect()
}

/// A declaration, with each statement or declaration that mentions it.
pub fn with_uses(input: &Input) -> Vec<Edit> {
    let tree = input.tree;
    let enclosing = tree.innermost_spans();
    let with_uses = |item: &Item| {
        let name = item.name().filter(|&at| item.kind != ItemKind::Namespace && tree.text(at) != "operator")?;
        let uses = input.uses(item, name);
        let spans = uses.iter().map(|&at| enclosing[at].clone()).chain([item.span.clone()]);
        (1..=MOST_USES).contains(&uses.len()).then(|| Edit::all(spans.map(Edit::delete)))
    };
    deletable(tree).filter_map(with_uses).collect()
}
