//! Brings a member's definition into its class, and does without a constructor.

use itertools::Itertools;

use super::{Edit, Input, MOST_USES};
use crate::minimize::edit::substitute;
use crate::syntax::{Item, ItemKind, Token, Tree, lex_cpp};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let declared = tree.items.iter().filter(|item| item.body.is_none() && tree.class_of(item).is_some());
    let declared = declared.into_group_map_by(|item| item.name().map_or("", |at| tree.text(at)));
    let mut edits = Vec::new();
    for item in tree.items.iter().filter(|item| item.body.is_some()) {
        let Some(name) = item.name() else { continue };
        if tree.is_qualified(item) {
            let arity = |item: &Item| item.parameters.map(|open| tree.elements(open).len());
            let namesakes = declared.get(tree.text(name)).into_iter().flatten();
            edits.extend(
                namesakes
                    .filter(|other| arity(other) == arity(item))
                    .take(4)
                    .filter_map(|other| moved_inside(tree, item, other)),
            );
        } else if let Some(class) =
            tree.class_of(item).filter(|class| class.name().is_some_and(|at| tree.text(at) == tree.text(name)))
        {
            edits.push(as_aggregate(tree, item, name));
            edits.extend(as_function(tree, class, item));
        }
    }
    edits
}

fn moved_inside(tree: &Tree, definition: &Item, declaration: &Item) -> Option<Edit> {
    let names = |headers: Vec<usize>| {
        headers.into_iter().flat_map(|open| tree.parameters(open)).map(|parameter| parameter.name).collect_vec()
    };
    let mut around = tree.ancestry(declaration).filter_map(|item| item.template).collect_vec();
    around.reverse();
    let text = definition.name()? + 1..tree.after(definition.body?);
    let renamed = names(tree.template_headers(definition).collect()).into_iter().zip(names(around));
    let renaming = renamed
        .filter_map(|(old, new)| Some(substitute(tree, text.clone(), tree.text(old?), &tree.tokens[new?..=new?])));
    // A class keeps the `;` that follows its declaration.
    let end = declaration.span.end - usize::from(definition.kind == ItemKind::Class);
    let inside = Edit::replace(declaration.name()? + 1..end, Edit::all(renaming).apply_within(&tree.tokens, text));
    Some(inside.and(Edit::delete(definition.span.clone())))
}

/// The constructor's arguments initialize the fields.
fn as_aggregate(tree: &Tree, constructor: &Item, name: usize) -> Edit {
    let calls = tree.argument_lists(name, MOST_USES).into_iter().filter(|&open| tree.text(open) == "(");
    let braces = calls
        .flat_map(|open| [Edit::write(open..open + 1, "{"), Edit::write(tree.after(open) - 1..tree.after(open), "}")]);
    Edit::all(braces).and(Edit::delete(constructor.span.clone()))
}

/// `struct A { T x; A(U u) : x(u) {} };` as `void A(U u) { T x(u); }`
fn as_function(tree: &Tree, class: &Item, constructor: &Item) -> Option<Edit> {
    let (body, parameters) = (constructor.body?, constructor.parameters?);
    let mut locals: Vec<Token> = Vec::new();
    for initializer in constructor.colon.into_iter().flat_map(|colon| tree.split(colon + 1..body, ",")) {
        let is_field = |field: &&Item| {
            field.parent == constructor.parent
                && field.name().is_some_and(|at| tree.text(at) == tree.text(initializer.start))
        };
        let declared =
            tree.items_of(ItemKind::Variable).find(is_field).map(|field| &tree.tokens[tree.declared_type(field)]);
        locals.extend([declared.unwrap_or_default(), &tree.tokens[initializer], &lex_cpp(";")].concat());
    }
    let head = constructor.head..constructor.name()?;
    let function = [
        &tree.tokens[head],
        &lex_cpp(" void "),
        &tree.tokens[constructor.name()?..tree.after(parameters)],
        &lex_cpp("{"),
        &locals,
        &tree.tokens[body + 1..tree.after(body)],
    ];
    Some(Edit::replace(class.head..class.span.end, function.concat()))
}
