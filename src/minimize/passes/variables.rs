//! Does without a variable, a pointer, an array's bound, or the code that computes a global's value.

use itertools::Itertools;

use super::types::types_in_use;
use super::{Edit, Input, MOST_USES};
use crate::syntax::{Item, ItemKind, Span, Tree, lex_cpp};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for variable in tree.items_of(ItemKind::Variable) {
        let Some(name) = variable.name() else { continue };
        let uses = tree.uses(variable, name).take(MOST_USES).collect_vec();
        let function = tree.ancestry(variable).find(|outer| outer.kind == ItemKind::Function);
        let parameters =
            function.and_then(|function| function.parameters).map(|open| tree.parameters(open)).unwrap_or_default();
        let earlier = tree
            .items_of(ItemKind::Variable)
            .filter(|other| other.parent == variable.parent && other.span.end <= variable.span.start);
        let others = parameters
            .iter()
            .filter_map(|parameter| parameter.name)
            .chain(earlier.filter_map(|other| other.name()))
            .map(|at| tree.text(at))
            .tail(4);
        for stand_in in others.chain(["0"]) {
            edits.push(
                Edit::all(uses.iter().map(|&at| Edit::write(at..at + 1, stand_in)))
                    .and(Edit::delete(variable.span.clone())),
            );
        }
        edits.extend(without_indirection(tree, name, &uses));
        edits.extend(with_plain_value(tree, variable, name));
        // As a parameter it needs no initializer and no `;`, and nothing can know its value.
        if let Some(open) = function.and_then(|function| function.parameters) {
            let comma = lex_cpp(if parameters.is_empty() { "" } else { "," });
            let declaration = [&comma, &tree.tokens[tree.declared_type(variable).start..name + 1]].concat();
            edits.push(
                Edit::replace(tree.after(open) - 1..tree.after(open) - 1, declaration)
                    .and(Edit::delete(variable.span.clone())),
            );
        }
    }
    for (function, body) in tree.definitions() {
        for name in function
            .parameters
            .into_iter()
            .flat_map(|open| tree.parameters(open))
            .filter_map(|parameter| parameter.name)
        {
            let uses = tree.occurrences_in(tree.text(name), tree.group(body));
            edits.extend(without_indirection(tree, name, uses));
            edits.extend(as_pointer_to_cast_type(tree, name, uses));
        }
    }
    edits
}

/// `A a = f(g());` as `A a{1};` or `long a[]{1};`, for each type that the text has.
fn with_plain_value(tree: &Tree, variable: &Item, name: usize) -> Vec<Edit> {
    let end = tree.end_before_semicolon(variable);
    let is_computed = (name + 1..end).any(|at| tree.is_identifier(at));
    if variable.is_local || tree.class_of(variable).is_some() || !is_computed || !tree.is_balanced(name + 1..end) {
        return Vec::new();
    }
    let types = types_in_use(tree).into_iter().filter(|spelled| spelled.len() == 1);
    let declared =
        |(spelled, value)| Edit::replace(tree.declared_type(variable), spelled).and(Edit::write(name + 1..end, value));
    types.cartesian_product(["{1}", "[]{1}"]).map(declared).collect()
}

/// `T *p` or `T p[2]` as `T p` or `T &p`, with `*p` and `p[i]` as `p`.
fn without_indirection(tree: &Tree, name: usize, uses: &[usize]) -> Vec<Edit> {
    let indirection = |at: usize| -> Option<Span> {
        if tree.opens(at + 1, "[") { Some(tree.group(at + 1)) } else { (tree.before(at) == "*").then(|| at - 1..at) }
    };
    let Some(declared) = indirection(name) else { return Vec::new() };
    let direct = Edit::all(uses.iter().filter_map(|&at| match tree.text(at + 1) {
        "->" => Some(Edit::write(at + 1..at + 2, ".")),
        _ => indirection(at).map(Edit::delete),
    }));
    vec![direct.clone().and(Edit::delete(declared.clone())), direct.and(Edit::write(declared, "&"))]
}

/// `char *p` used as `(T *)p` becomes `T *p`.
fn as_pointer_to_cast_type(tree: &Tree, name: usize, uses: &[usize]) -> Option<Edit> {
    let cast_of = |at: usize| tree.opener(at - 1).filter(|_| tree.before(at) == ")" && tree.before(at - 1) == "*");
    let cast = uses.iter().find_map(|&at| cast_of(at))?;
    let start = (0..name).rev().find(|&at| matches!(tree.text(at), "(" | ","))? + 1;
    let casts = uses.iter().filter_map(|&at| cast_of(at)).map(|open| Edit::delete(tree.group(open)));
    Some(Edit::all(casts).and(Edit::replace(start..name, &tree.tokens[tree.inside(cast)])))
}
