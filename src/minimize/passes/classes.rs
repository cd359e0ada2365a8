//! Dissolves a class: into the type of a field, into its base, or into free declarations.

use itertools::Itertools;

use super::{Edit, Input, MOST_USES};
use crate::syntax::{Item, ItemKind, Token, Tree, lex_cpp, words};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let members = tree.items.iter().filter(|item| tree.class_of(item).is_some()).into_group_map_by(|item| item.parent);
    let mut edits = Vec::new();
    for (index, class) in
        tree.items.iter().enumerate().filter(|(_, item)| matches!(item.kind, ItemKind::Class | ItemKind::Enum))
    {
        let (Some(name), Some(body)) = (class.name(), class.body) else { continue };
        let uses = tree.uses(class, name).take(MOST_USES + 1).collect_vec();
        if uses.len() > MOST_USES {
            continue;
        }
        let members = members.get(&Some(index)).map_or(&[][..], Vec::as_slice);
        let renamed = |to: &[Token]| {
            Edit::all(uses.iter().map(|&at| {
                Edit::replace(at..at + 1 + tree.group(at + 1).len() * usize::from(tree.opens(at + 1, "<")), to)
            }))
        };
        let removal = Edit::delete(class.span.clone());
        edits.push(renamed(&lex_cpp("int")).and(removal.clone()));
        for field in members.iter().filter(|member| member.kind == ItemKind::Variable).take(4) {
            edits.push(
                renamed(&tree.tokens[tree.declared_type(field)]).and(removal.clone()).and(without_access(tree, field)),
            );
        }
        for base in class.colon.into_iter().flat_map(|colon| tree.split(colon + 1..body, ",")) {
            let Some(start) = base.clone().find(|&at| !words::is_keyword(tree.text(at))) else { continue };
            edits.push(renamed(&tree.tokens[start..base.end]).and(removal.clone()));
            edits.extend(with_base_inside(tree, class, start, body));
        }
        // Static members and nested types work as well outside.
        let qualifiers = uses.iter().filter(|&&at| tree.text(at + 1) == "::").map(|&at| Edit::delete(at..at + 2));
        let objects = members
            .iter()
            .filter_map(|member| member.name())
            .flat_map(|name| tree.occurrences(tree.text(name)).iter().take(MOST_USES));
        let objects = objects
            .filter(|&&at| matches!(tree.before(at), "." | "->"))
            .map(|&at| Edit::delete(tree.operand_start(at)..at));
        edits.push(Edit::all(qualifiers.chain(objects)).and(Edit::keep(class.span.clone(), tree.inside(body))));
    }
    edits
}

fn without_access(tree: &Tree, field: &Item) -> Edit {
    let accesses = field.name().into_iter().flat_map(|name| tree.uses(field, name).take(MOST_USES));
    Edit::all(accesses.filter_map(|at| match tree.before(at) {
        "." => Some(Edit::delete(at - 1..at + 1)),
        "->" => Some(Edit::write(at - 1..at + 1, "[0]")),
        _ => None,
    }))
}

fn with_base_inside(tree: &Tree, class: &Item, base_name: usize, body: usize) -> Option<Edit> {
    let base = tree
        .items_of(ItemKind::Class)
        .find(|other| other.body.is_some() && other.name().is_some_and(|at| tree.text(at) == tree.text(base_name)))?;
    let members = Edit::replace(body + 1..body + 1, &tree.tokens[tree.inside(base.body?)]);
    Some(Edit::all([Edit::delete(base.span.clone()), Edit::delete(class.colon?..body), members]))
}
