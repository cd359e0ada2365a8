//! The kinds of edit, one to a file. A pass only proposes: the oracle decides.

mod aliases;
mod assembly;
mod bodies;
mod calls;
mod classes;
mod constraints;
mod dead_code;
mod declarations;
mod expressions;
mod files;
mod lines;
mod lists;
mod literals;
mod members;
mod namespaces;
mod parameters;
mod ptx;
mod qualifiers;
mod statements;
mod templates;
mod tokens;
mod types;
mod unwrap;
mod values;
mod variables;

use itertools::Itertools;

pub(super) use unwrap::loop_variable_as_local;

use super::edit::Edit;
use super::knowledge::Knowledge;
use super::reducer::{sources_of, tokens_of};
use crate::syntax::{Item, ItemKind, Language, Source, Tree, words};

pub(super) struct Pass {
    pub name: &'static str,
    pub edits: fn(&Input) -> Vec<Edit>,
    /// The share of its edits expected to succeed, until the search has seen some.
    pub promise: f64,
    /// On a text with more tokens it waits until coarser passes have nothing left.
    pub comfortable_size: usize,
    /// Its edits may lengthen the text where they free more than that.
    pub may_grow: bool,
}

pub(super) struct Input<'a> {
    pub tree: &'a Tree,
    pub knowledge: &'a Knowledge,
}

impl Input<'_> {
    /// As [`Tree::uses`], without those that the compiler has resolved to something else.
    fn uses(&self, item: &Item, name: usize) -> Vec<usize> {
        let (tree, references) = (self.tree, &self.knowledge.references);
        let entity = references.entity(&tree.tokens[name]);
        let is_class_scope = tree.class_of(item).filter(|_| item.kind == ItemKind::Alias).map(|class| &class.span);
        let may_be_use = |&at: &usize| {
            let token = &tree.tokens[at];
            let is_other = entity.is_some_and(|entity| {
                references.is_resolved(token)
                    && !references.targets(token).contains(&entity)
                    && references.entity(token) != Some(entity)
            });
            // A member of some other class, which a template's arguments will choose.
            let is_dependent = entity.is_some()
                && is_class_scope.is_some()
                && tree.before(at) == "::"
                && references.is_dependent(token)
                && references.targets(token).is_empty();
            !is_other && !is_dependent
        };
        tree.uses(item, name).take(MOST_MENTIONS).filter(may_be_use).take(MOST_USES + 1).collect()
    }
}

const MOST_MENTIONS: usize = 1_000;
/// A rewrite of every use of a name is skipped beyond this, which keeps passes linear in time.
const MOST_USES: usize = 48;

const fn pass(name: &'static str, edits: fn(&Input) -> Vec<Edit>, promise: f64, comfortable_size: usize) -> Pass {
    Pass { name, edits, promise, comfortable_size, may_grow: false }
}

const ANY: usize = usize::MAX;
const LARGE: usize = 100_000;
const MEDIUM: usize = 20_000;
static CPP: [Pass; 28] = [
    pass("dead code", dead_code::edits, 0.9, ANY),
    pass("bodies", bodies::edits, 0.6, ANY),
    pass("statements", statements::edits, 0.5, ANY),
    pass("unused declarations", declarations::unused, 0.7, ANY),
    pass("overloads", declarations::overloads, 0.5, ANY),
    pass("constraints", constraints::edits, 0.7, ANY),
    Pass { may_grow: true, ..pass("values", values::certain, 0.8, ANY) },
    pass("possible values", values::possible, 0.2, ANY),
    pass("files", files::edits, 0.3, MEDIUM),
    pass("declarations with their uses", declarations::with_uses, 0.2, LARGE),
    pass("control flow", unwrap::edits, 0.4, LARGE),
    pass("namespaces", namespaces::edits, 0.8, MEDIUM),
    pass("qualifiers", qualifiers::edits, 0.7, LARGE),
    pass("aliases", aliases::edits, 0.7, MEDIUM),
    pass("lists", lists::edits, 0.2, MEDIUM),
    pass("parameters", parameters::edits, 0.5, MEDIUM),
    pass("template parameters", templates::certain, 0.6, MEDIUM),
    pass("templates", templates::possible, 0.2, MEDIUM),
    pass("calls", calls::edits, 0.3, MEDIUM),
    pass("types", types::edits, 0.15, MEDIUM),
    pass("expressions", expressions::edits, 0.2, MEDIUM),
    pass("classes", classes::edits, 0.2, MEDIUM),
    pass("members", members::edits, 0.3, MEDIUM),
    pass("variables", variables::edits, 0.15, 1_000),
    pass("assembly", assembly::edits, 0.4, 4_000),
    pass("literals", literals::edits, 0.6, MEDIUM),
    pass("declarations", declarations::any, 0.1, MEDIUM),
    pass("tokens", tokens::edits, 0.02, 100),
];
static PTX: [Pass; 4] = [
    pass("statements", ptx::statements, 0.5, ANY),
    pass("instructions", ptx::instructions, 0.2, 2_000),
    pass("lists", lists::edits, 0.2, 4_000),
    pass("tokens", tokens::edits, 0.02, 100),
];
static TEXT: [Pass; 3] = [
    pass("lines", lines::edits, 0.5, ANY),
    pass("lists", lists::edits, 0.2, 4_000),
    pass("tokens", tokens::edits, 0.1, 400),
];

pub(super) fn passes(language: Language) -> &'static [Pass] {
    match language {
        Language::Cpp => &CPP,
        Language::Ptx => &PTX,
        Language::Lists | Language::Text => &TEXT,
    }
}

/// The texts one edit away, nearest first. None takes code off the device, which would prove nothing.
pub fn neighbours(sources: &[Source]) -> impl Iterator<Item = Vec<Source>> {
    let language = sources.first().map_or(Language::Text, Source::language);
    let (tree, knowledge) = (Tree::new(tokens_of(sources), language), Knowledge::default());
    let edits = passes(language).iter().flat_map(|pass| {
        (pass.edits)(&Input { tree: &tree, knowledge: &knowledge })
            .into_iter()
            .map(move |edit| (edit, pass.name == "tokens"))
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
