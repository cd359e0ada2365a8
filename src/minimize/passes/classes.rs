//! Dissolves a class: into the type of a field, into its base, or into free declarations.

use itertools::Itertools;

use super::{Edit, Input, MOST_USES};
use crate::syntax::{Item, ItemKind, Span, Token, Tree, lex_cpp, words};

pub fn edits(input: &Input) -> Vec<Edit> {
    let tree = input.tree;
    let members = tree.items.iter().filter(|item| tree.class_of(item).is_some()).into_group_map_by(|item| item.parent);
    let classes = tree.items_of(ItemKind::Class).into_group_map_by(|class| class.name().map_or("", |at| tree.text(at)));
    let mut edits = Vec::new();
    for (index, class) in
        tree.items.iter().enumerate().filter(|(_, item)| matches!(item.kind, ItemKind::Class | ItemKind::Enum))
    {
        let (Some(name), Some(body)) = (class.name(), class.body) else { continue };
        // Its other declarations go with it.
        let is_redeclaration =
            |other: &&Item| other.name().is_some_and(|at| at != name && tree.text(at) == tree.text(name));
        let redeclarations = classes.get(tree.text(name)).into_iter().flatten().copied().filter(is_redeclaration);
        let uses = input.uses(class, name);
        if uses.len() > MOST_USES {
            continue;
        }
        let members = members.get(&Some(index)).map_or(&[][..], Vec::as_slice);
        let renamed = |to: &[Token]| Edit::all(uses.iter().map(|&at| Edit::replace(whole_name(tree, at), to)));
        let removal = Edit::all(redeclarations.chain([class]).map(|item| Edit::delete(item.span.clone())));
        edits.push(renamed(&lex_cpp("int")).and(removal.clone()));
        // A wrapper gives way to what it wraps.
        for index in 0..class.template.map_or(0, |open| tree.elements(open).len()).min(3) {
            let argument =
                |&at: &usize| Some(Edit::keep(whole_name(tree, at), tree.elements(at + 1).get(index)?.clone()));
            edits.push(
                Edit::all(uses.iter().filter(|&&at| tree.opens(at + 1, "<")).filter_map(argument)).and(removal.clone()),
            );
        }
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

fn whole_name(tree: &Tree, at: usize) -> Span {
    tree.name_start(at)..if tree.opens(at + 1, "<") { tree.after(at + 1) } else { at + 1 }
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
