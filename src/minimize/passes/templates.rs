//! Fixes a template's parameter to one argument, until it is a template no more.

use itertools::Itertools;

use super::types::types_in_use;
use super::{Edit, Input, MOST_USES};
use crate::minimize::edit::substitute;
use crate::syntax::{Item, Token, Tree};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let guesses = types_in_use(tree);
    let mut edits = Vec::new();
    for item in &tree.items {
        let (Some(open), Some(name)) = (item.template, item.name()) else { continue };
        let mentions = tree.occurrences(tree.text(name));
        let lists = mentions.iter().take(MOST_USES).map(|at| at + 1).filter(|&at| tree.opens(at, "<")).collect_vec();
        for (index, parameter) in tree.parameters(open).iter().enumerate() {
            let given = lists
                .iter()
                .filter_map(|&list| tree.elements(list).get(index).cloned())
                .chain(parameter.default.clone());
            let is_used =
                parameter.name.is_some_and(|at| tree.occurrences_in(tree.text(at), item.span.clone()).len() > 1);
            let given = given
                .map(|span| tree.tokens[span].to_vec())
                .unique_by(|tokens| tokens.iter().map(|token| token.text.clone()).collect_vec())
                .take(3)
                .collect_vec();
            // An argument that is deduced is written nowhere, so the file's own types are tried.
            let arguments = if !is_used {
                &[Vec::new()][..]
            } else if given.is_empty() {
                &guesses
            } else {
                &given
            };
            edits.extend(arguments.iter().map(|argument| fixed(tree, item, open, index, argument, &lists)));
        }
        if tree.opens(name + 1, "<") {
            // The specialization takes the place of its primary template.
            let primary =
                tree.items.iter().find(|other| other.name().is_some_and(|at| tree.text(at) == tree.text(name)));
            edits.extend(
                primary.map(|primary| Edit::delete(primary.span.clone()).and(Edit::delete(tree.group(name + 1)))),
            );
        }
    }
    edits
}

fn fixed(tree: &Tree, item: &Item, open: usize, index: usize, argument: &[Token], lists: &[usize]) -> Edit {
    let parameters = tree.parameters(open);
    let is_last = parameters.len() == 1;
    let header =
        if is_last { Edit::delete(open - 1..item.head) } else { Edit::delete_element(&tree.elements(open), index) };
    let arguments = lists.iter().map(|&list| match tree.elements(list) {
        _ if is_last => Edit::delete(tree.group(list)),
        elements if index < elements.len() => Edit::delete_element(&elements, index),
        _ => Edit::default(),
    });
    let body = tree.after(open)..item.span.end;
    let uses = parameters[index].name.map(|at| substitute(tree, body.clone(), tree.text(at), argument));
    let is_pack = tree.has(parameters[index].declaration.clone(), "...");
    let expansions = body.filter(|&at| is_pack && tree.text(at) == "...").map(|at| Edit::delete(at..at + 1));
    Edit::all([header].into_iter().chain(arguments).chain(uses).chain(expansions))
}
