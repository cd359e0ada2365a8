//! Writes out what an alias or a constant stands for.

use super::{Edit, Input, MOST_USES};
use crate::minimize::edit::{parenthesized, substitute};
use crate::syntax::{Item, ItemKind, Span, Token, Tree};

pub fn edits(input: &Input) -> Vec<Edit> {
    let (tree, mut edits) = (input.tree, Vec::new());
    for item in tree
        .items
        .iter()
        .filter(|item| matches!(item.kind, ItemKind::Alias | ItemKind::Variable) && item.names.len() == 1)
    {
        let uses = input.uses(item, item.names[0]);
        let Some(meaning) = meaning(tree, item).filter(|_| uses.len() <= MOST_USES) else { continue };
        for wrap in
            [false, true].into_iter().filter(|wrap| !wrap || item.kind == ItemKind::Variable && meaning.len() > 1)
        {
            let written_out = uses.iter().map(|&at| {
                let (span, tokens) = expansion(tree, item, meaning.clone(), at);
                Edit::replace(span, if wrap { parenthesized(&tokens) } else { tokens })
            });
            edits.push(Edit::all(written_out.clone()).and(Edit::delete(item.span.clone())));
            edits.extend(written_out.filter(|_| !wrap));
        }
        edits.extend(declarator_written_out(tree, item, &uses));
    }
    edits
}

fn meaning(tree: &Tree, item: &Item) -> Option<Span> {
    let (name, end) = (item.names[0], tree.end_before_semicolon(item));
    match tree.find(name..end, "=") {
        Some(equals) => Some(equals + 1..end),
        None => (tree.text(item.head) == "typedef" && name + 1 == end).then_some(item.head + 1..name),
    }
}

/// The whole name used at `at`, and what it means with the template arguments there.
fn expansion(tree: &Tree, item: &Item, meaning: Span, at: usize) -> (Span, Vec<Token>) {
    let start = tree.name_start(at);
    let end = if tree.opens(at + 1, "<") { tree.after(at + 1) } else { at + 1 };
    let own = item.template.zip(Some(at + 1));
    let of_class = tree.class_of(item).and_then(|class| class.template).zip(tree.opener(at.wrapping_sub(2)));
    let bindings = own
        .into_iter()
        .chain(of_class)
        .flat_map(|(parameters, arguments)| tree.parameters(parameters).into_iter().zip(tree.elements(arguments)));
    let bound = bindings.filter_map(|(parameter, argument)| {
        Some(substitute(tree, meaning.clone(), tree.text(parameter.name?), &tree.tokens[argument]))
    });
    (start - usize::from(tree.before(start) == "typename")..end, Edit::all(bound).apply_within(&tree.tokens, meaning))
}

/// `using A = T[2]; A x;` as `T x[2];`
fn declarator_written_out(tree: &Tree, item: &Item, uses: &[usize]) -> Option<Edit> {
    let meaning = meaning(tree, item).filter(|_| item.kind == ItemKind::Alias)?;
    let bound = tree.find(meaning.clone(), "[")?;
    let declare = |&at: &usize| {
        Edit::replace(at..at + 1, &tree.tokens[meaning.start..bound])
            .and(Edit::replace(at + 2..at + 2, &tree.tokens[bound..meaning.end]))
    };
    uses.iter()
        .all(|&at| tree.is_identifier(at + 1))
        .then(|| Edit::all(uses.iter().map(declare)).and(Edit::delete(item.span.clone())))
}
