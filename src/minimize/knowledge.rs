//! What a reduction has learnt about its text. Tokens are known by their ids, so it outlasts edits.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Edit;
use super::values::Values;
use crate::syntax::{Extra, Item, ItemKind, References, Slicer, TokenKind, Tree, count_tokens};

#[derive(Default)]
pub struct Knowledge {
    pub references: References,
    pub values: Values,
    /// Tokens of declarations that the failure needs though nothing refers to them.
    pub pinned: FxHashSet<u32>,
    pub extras: FxHashSet<Extra>,
    /// A token, and the [`handle`] of a declaration or body without which it did not compile.
    pub needs: FxHashSet<(u32, u32)>,
}

impl Knowledge {
    pub fn slicer(&self, tree: &Tree) -> Slicer {
        let mut slicer = Slicer::with_references(tree, &self.references);
        if !self.needs.is_empty() {
            let units = units_by_token(tree, &slicer);
            for (user, needed) in self.needs.iter().filter_map(|(user, needed)| units.get(user).zip(units.get(needed)))
            {
                slicer.add_need(*user, *needed);
            }
        }
        slicer
    }

    /// The units of the pinned declarations and of the extras.
    pub fn roots(&self, tree: &Tree, slicer: &Slicer) -> Vec<usize> {
        let is_pinned = |item: &Item| {
            tree.tokens[tree.own_parts(item)[0].clone()].iter().any(|token| self.pinned.contains(&token.id))
        };
        declarations(tree)
            .filter(|(_, item)| is_pinned(item))
            .map(|(index, _)| slicer.body(index))
            .chain(self.extras.iter().map(|&extra| slicer.extra(extra)))
            .collect()
    }

    pub fn pin(&mut self, tree: &Tree, item: &Item) {
        self.pinned.extend(tree.tokens[tree.own_parts(item)[0].clone()].iter().map(|token| token.id));
    }
}

/// The items that a slice keeps or drops for their own sake, with their indices.
pub fn declarations(tree: &Tree) -> impl DoubleEndedIterator<Item = (usize, &Item)> {
    tree.items.iter().enumerate().filter(|(_, item)| {
        !item.is_local && item.kind != ItemKind::Namespace && tree.kind(item.span.start) != Some(TokenKind::FileStart)
    })
}

/// A token that stands for the item, or for its body, and that few edits remove.
pub fn handle(tree: &Tree, item: &Item, is_of_body: bool) -> u32 {
    tree.tokens[item.body.filter(|_| is_of_body).or(item.name()).unwrap_or(item.span.start)].id
}

/// For each token's id, the unit that it is part of.
pub fn units_by_token(tree: &Tree, slicer: &Slicer) -> FxHashMap<u32, usize> {
    let unit = |(at, owner): (usize, Option<u32>)| {
        let (index, item) = owner.map(|index| (index as usize, &tree.items[index as usize]))?;
        let is_in_body = item.colon.or(item.body).is_some_and(|start| at >= start);
        Some((tree.tokens[at].id, if is_in_body { slicer.body(index) } else { index }))
    };
    tree.owners().into_iter().enumerate().filter_map(unit).collect()
}

/// Deletes the declarations that are not live, and empties the bodies that are not.
pub fn deleting_dead(tree: &Tree, slicer: &Slicer, live: &[bool]) -> Edit {
    let is_reached = |(_, item): &(usize, &Item)| {
        !item.is_local
            && item.parent.is_none_or(|parent| live[slicer.body(parent)])
            && tree.kind(item.span.start) != Some(TokenKind::FileStart)
    };
    let deletion = |(index, item): (usize, &Item)| match item.body {
        _ if !live[index] => Some(Edit::delete(item.span.clone())),
        Some(body) if !live[slicer.body(index)] => Some(hollowed(tree, item, body)),
        _ => None,
    };
    Edit::all(tree.items.iter().enumerate().filter(is_reached).filter_map(deletion))
}

/// Most often a bare declaration would not do: an inline function that is only referred to must be defined all the same.
fn hollowed(tree: &Tree, item: &Item, body: usize) -> Edit {
    // g++ refuses a constexpr function that ends without a result.
    const NO_END: &str = "for (;;);";
    let says = |word| tree.has(item.prefix(), word);
    let is_void = says("void") && !says("*");
    let is_constructor =
        item.colon.is_some() || tree.has_no_result(item) && item.name().is_some_and(|at| tree.text(at) != "operator");
    let is_inline = ["constexpr", "inline", "__device__"].into_iter().any(says);
    // The bases and fields of a constructor that is compiled may need their initializers.
    if item.kind == ItemKind::Function
        && tree.class_of(item).is_some()
        && !is_inline
        && !tree.is_templated(item)
        && let Some(colon) = item.colon
    {
        return Edit::write(colon..item.span.end, ";");
    }
    match item.kind == ItemKind::Function && (says("constexpr") || says("consteval")) && !is_void && !is_constructor {
        true if tree.text(body + 1) == "for" && tree.inside(body).len() == count_tokens(NO_END) => Edit::default(),
        true => Edit::write(tree.inside(body), NO_END),
        false => Edit::delete(item.colon.unwrap_or(body)..body).and(Edit::delete(tree.inside(body))),
    }
}
