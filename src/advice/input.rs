//! The text that a reduction started from, and which of its tokens are left in the reduced case.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::minimize::tokens_of;
use crate::syntax::{Item, ItemKind, Language, Line, Source, Span, Token, Tree, spell};

pub(super) struct Input {
    pub tree: Tree,
    /// By their positions in the input, the tokens that are left, as the reduced case spells them.
    pub survivors: BTreeMap<usize, Token>,
}

impl Input {
    pub fn new(tokens: &[Token], reduced: &[Source]) -> Self {
        let has_origin = |token: &Token| tokens.get(token.origin as usize).is_some_and(|from| from.line.is_some());
        let survivors = tokens_of(reduced).into_iter().filter(has_origin).map(|token| (token.origin as usize, token));
        Self { tree: tree_of(tokens.to_vec()), survivors: survivors.collect() }
    }

    pub fn line(&self, at: usize) -> Option<&Line> {
        self.tree.tokens.get(at)?.line.as_deref()
    }

    /// All the tokens on the line of this one.
    pub fn line_span(&self, at: usize) -> Span {
        let is_on_line = |other: &usize| self.line(*other).zip(self.line(at)).is_some_and(|(a, b)| a.is(b));
        let first = (0..at).rev().take_while(is_on_line).last().unwrap_or(at);
        first..(at..).take_while(is_on_line).last().unwrap_or(at) + 1
    }

    /// Whether the token stands in a file that the command names, and not in a header.
    pub fn is_in_source(&self, at: usize) -> bool {
        self.line(at).is_some() && !self.tree.tokens[at].is_included
    }

    /// The innermost function or class that holds the token.
    pub fn owner(&self, at: usize) -> Option<&Item> {
        let is_owner = |item: &&Item| {
            item.span.contains(&at)
                && item.body.is_some()
                && item.name().is_some()
                && matches!(item.kind, ItemKind::Function | ItemKind::Class)
        };
        self.tree.items.iter().rfind(is_owner)
    }

    /// With the namespaces and classes around it.
    pub fn full_name(&self, item: &Item) -> String {
        let mut names = self.tree.ancestry(item).filter_map(|outer| name_of(&self.tree, outer)).collect_vec();
        names.reverse();
        names.join("::")
    }
}

pub(super) fn tree_of(tokens: Vec<Token>) -> Tree {
    let language = tokens.first().map_or(Language::Text, |first| Language::of(&first.text));
    Tree::new(tokens, language)
}

/// As its declaration writes it.
pub(super) fn name_of(tree: &Tree, item: &Item) -> Option<String> {
    let name = item.name()?;
    let end = match item.kind {
        ItemKind::Namespace => *item.names.last()? + 1,
        _ if tree.text(name) == "operator" => item.parameters.unwrap_or(name + 1),
        _ => name + 1,
    };
    Some(spell(&tree.tokens[tree.name_start(name - usize::from(tree.before(name) == "~"))..end]))
}
