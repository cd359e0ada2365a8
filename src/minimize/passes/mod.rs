//! The kinds of edit, one to a file. A pass only proposes: the oracle decides.

mod aliases;
mod assembly;
mod bodies;
mod calls;
mod classes;
mod dead_code;
mod declarations;
mod expressions;
mod files;
mod lines;
mod lists;
mod literals;
mod namespaces;
mod parameters;
mod ptx;
mod qualifiers;
mod statements;
mod subtrees;
mod templates;
mod tokens;
mod types;
mod unwrap;
mod variables;

use itertools::Itertools;
use rustc_hash::FxHashSet;

pub(super) use bodies::emptied;
pub(super) use unwrap::loop_variable_as_local;

use super::edit::Edit;
use super::reducer::{sources_of, tokens_of};
use crate::syntax::{Language, Source, Tree, words};

pub(super) struct Pass {
    pub name: &'static str,
    pub edits: fn(&Input) -> Vec<Edit>,
    /// The share of its edits expected to succeed, until the search has seen some.
    pub promise: f64,
    /// On a text with more tokens it waits until coarser passes have nothing left.
    pub comfortable_size: usize,
}

pub(super) struct Input<'a> {
    pub tree: &'a Tree,
    pub pinned: &'a FxHashSet<u32>,
}

impl<'a> Input<'a> {
    pub fn new(tree: &'a Tree, pinned: &'a FxHashSet<u32>) -> Self {
        Self { tree, pinned }
    }
}

/// A rewrite of every use of a name is skipped beyond this, which keeps passes linear in time.
const MOST_USES: usize = 48;

const fn pass(name: &'static str, edits: fn(&Input) -> Vec<Edit>, promise: f64, comfortable_size: usize) -> Pass {
    Pass { name, edits, promise, comfortable_size }
}

const ANY: usize = usize::MAX;
static CPP: [Pass; 22] = [
    pass("dead code", dead_code::edits, 0.9, ANY),
    pass("bodies", bodies::edits, 0.6, ANY),
    pass("statements", statements::edits, 0.5, ANY),
    pass("unused declarations", declarations::unused, 0.7, ANY),
    pass("files", files::edits, 0.3, 20_000),
    pass("declarations with their uses", declarations::with_uses, 0.2, 20_000),
    pass("control flow", unwrap::edits, 0.4, 20_000),
    pass("namespaces", namespaces::edits, 0.8, 4_000),
    pass("qualifiers", qualifiers::edits, 0.7, 4_000),
    pass("aliases", aliases::edits, 0.7, 4_000),
    pass("lists", lists::edits, 0.2, 4_000),
    pass("parameters", parameters::edits, 0.5, 4_000),
    pass("templates", templates::edits, 0.3, 4_000),
    pass("calls", calls::edits, 0.3, 4_000),
    pass("types", types::edits, 0.15, 4_000),
    pass("expressions", expressions::edits, 0.2, 4_000),
    pass("classes", classes::edits, 0.2, 4_000),
    pass("variables", variables::edits, 0.15, 1_000),
    pass("assembly", assembly::edits, 0.4, 4_000),
    pass("literals", literals::edits, 0.6, 4_000),
    pass("declarations", declarations::any, 0.1, 4_000),
    pass("tokens", tokens::edits, 0.02, 100),
];
static PTX: [Pass; 4] = [
    pass("statements", ptx::statements, 0.5, ANY),
    pass("instructions", ptx::instructions, 0.2, 2_000),
    pass("lists", lists::edits, 0.2, 4_000),
    pass("tokens", tokens::edits, 0.02, 100),
];
static LISTS: [Pass; 1] = [pass("subtrees", subtrees::edits, 0.5, ANY)];
static TEXT: [Pass; 3] = [
    pass("lines", lines::edits, 0.5, ANY),
    pass("lists", lists::edits, 0.2, 4_000),
    pass("tokens", tokens::edits, 0.1, 400),
];

pub(super) fn passes(language: Language) -> &'static [Pass] {
    match language {
        Language::Cpp => &CPP,
        Language::Ptx => &PTX,
        Language::Lists => &LISTS,
        Language::Text => &TEXT,
    }
}

/// The texts one edit away, nearest first. None takes code off the device, which would prove nothing.
pub fn neighbours(sources: &[Source]) -> impl Iterator<Item = Vec<Source>> {
    let language = sources.first().map_or(Language::Text, Source::language);
    let (tree, pinned) = (Tree::new(tokens_of(sources), language), FxHashSet::default());
    let edits = passes(language).iter().flat_map(|pass| {
        (pass.edits)(&Input::new(&tree, &pinned)).into_iter().map(move |edit| (edit, pass.name == "tokens"))
    });
    let keeps_device_code = |edit: &Edit| {
        edit.splices.iter().all(|(span, _)| !span.clone().any(|at| words::is_execution_space(tree.text(at))))
    };
    let distance = |edit: &Edit| edit.splices.iter().map(|(span, with)| span.len().max(with.len())).sum::<usize>();
    let nearest = edits
        .filter(|(edit, _)| edit.fits(&tree.tokens) && keeps_device_code(edit))
        .sorted_by_key(|(edit, is_blind)| (*is_blind, distance(edit)));
    nearest.map(move |(edit, _)| sources_of(&edit.apply(&tree.tokens))).unique()
}

#[cfg(test)]
mod tests;
