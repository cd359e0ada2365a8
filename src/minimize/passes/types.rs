//! Replaces a type by `int`, by one of its template arguments, or by another type of the file.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Edit, Input, MOST_USES};
use crate::syntax::{Item, ItemKind, Span, Token, Tree, lex_cpp, words};

const MOST_GUESSES: usize = 6;

/// `int`, then the types that the text names last, which are those nearest to the failure.
pub fn types_in_use(tree: &Tree) -> Vec<Vec<Token>> {
    let is_plain_type = |item: &&Item| {
        matches!(item.kind, ItemKind::Class | ItemKind::Alias | ItemKind::Enum) && item.template.is_none()
    };
    let declared: FxHashSet<&str> =
        tree.items.iter().filter(is_plain_type).filter_map(Item::name).map(|at| tree.text(at)).collect();
    let is_type =
        |word: &&str| declared.contains(word) || words::is_builtin_type(word) && !matches!(*word, "void" | "auto");
    let named = tree.tokens.iter().rev().map(|token| token.text.as_str()).filter(is_type);
    let plain = ["int"].into_iter().chain(named).unique().take(MOST_GUESSES).collect_vec();
    plain
        .iter()
        .map(|name| lex_cpp(name))
        .chain(plain.iter().take(2).map(|name| lex_cpp(&format!("{name} *"))))
        .collect()
}

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    let spans = type_spans(tree);
    for span in &spans {
        edits.push(Edit::write(span.clone(), "int"));
        let arguments =
            tree.top_level(span.clone()).filter(|&at| tree.opens(at, "<")).flat_map(|open| tree.elements(open));
        edits.extend(arguments.take(3).map(|argument| Edit::keep(span.clone(), argument)));
        let last = tree.top_level(span.clone()).filter(|&at| tree.is_identifier(at)).last();
        edits.extend(last.map(|name| Edit::delete(span.start..name)));
    }
    // A type that only works everywhere or nowhere.
    let by_spelling = spans.iter().into_group_map_by(|span| (*span).clone().map(|at| tree.text(at)).join(" "));
    for (_, uses) in by_spelling
        .into_iter()
        .sorted_by_key(|(_, uses)| uses[0].start)
        .filter(|(_, uses)| (2..=MOST_USES).contains(&uses.len()))
    {
        edits.push(Edit::all(uses.into_iter().map(|span| Edit::write(span.clone(), "int"))));
    }
    for variable in tree.items_of(ItemKind::Variable).filter(|variable| tree.has(variable.span.clone(), "=")) {
        edits.push(Edit::write(tree.declared_type(variable), "auto"));
    }
    edits
}

/// Where the text seems to name a type.
fn type_spans(tree: &Tree) -> Vec<Span> {
    let declared: FxHashSet<usize> = tree.items.iter().flat_map(|item| item.names.iter().copied()).collect();
    let type_items =
        tree.items.iter().filter(|item| matches!(item.kind, ItemKind::Class | ItemKind::Alias | ItemKind::Enum));
    let type_names: FxHashSet<&str> = type_items.filter_map(Item::name).map(|at| tree.text(at)).collect();
    let span_at = |at: usize| {
        let word = tree.text(at);
        let start = at - usize::from(tree.before(at) == "typename");
        let end = match word {
            _ if words::is_builtin_type(word) && !words::is_builtin_type(tree.before(at)) && word != "void" => {
                (at..).find(|&at| !words::is_builtin_type(tree.text(at)))?
            }
            _ if words::is_typeof(word) => tree.after(at + 1),
            _ if tree.is_identifier(at)
                && !declared.contains(&at)
                && !matches!(tree.before(at), "::" | "." | "->" | "class" | "struct") =>
            {
                let end = tree.name_end(at);
                let is_type = tree.is_identifier(end)
                    || end > at + 1 && tree.text(end) != "("
                    || type_names.contains(word)
                    || tree.starts_declaration(at);
                is_type.then_some(end)?
            }
            _ => return None,
        };
        Some(start..end)
    };
    (1..tree.tokens.len()).filter_map(span_at).collect()
}
