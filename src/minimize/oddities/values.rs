//! Values that no program could work with. Most give way to a parameter.

use itertools::Itertools;

use super::{Edit, Oddity, fresh_name, function_around};
use crate::syntax::{Item, ItemKind, Span, TokenKind, Tree, spell, words};

/// A parameter is handed down through so many callers.
const MOST_CALLERS: usize = 8;

fn is_null(tree: &Tree, span: Span) -> bool {
    span.len() == 1 && matches!(tree.text(span.start), "0" | "nullptr" | "__null")
}

/// A number that is cast to a pointer, as in `((A *) 0)[7]`.
pub fn made_up_pointers(tree: &Tree) -> Vec<Oddity> {
    let is_number = |at: usize| {
        let is_alone = !matches!(tree.text(at + 1), "(" | "[" | "." | "->" | "::");
        tree.kind(at) == Some(TokenKind::Number)
            || is_null(tree, at..at + 1)
            || is_alone && is_number_parameter(tree, at)
    };
    let oddity = |open: usize| {
        let (pointer, after) = (tree.inside(open), tree.after(open));
        let mut cast = match tree.text(open) {
            _ if pointer.is_empty() || tree.before(pointer.end) != "*" => return None,
            "(" if is_number(after) => open..after + 1,
            "<" if words::is_cast(tree.before(open)) && is_number(after + 1) && tree.text(after + 2) == ")" => {
                open - 1..after + 3
            }
            _ => return None,
        };
        let is_argument = tree.kind(cast.start.wrapping_sub(2)) == Some(TokenKind::Word)
            && tree.before(cast.start - 1) != "return"
            || matches!(tree.before(cast.start - 1), ")" | "]" | ">" | ">>>" | "}");
        if tree.before(cast.start) == "(" && tree.text(cast.end) == ")" && !is_argument {
            cast = cast.start - 1..cast.end + 1;
        }
        Some(unknown_value(tree, cast, &spell(&tree.tokens[pointer])))
    };
    (1..tree.tokens.len()).filter(|&at| tree.closer(at).is_some()).filter_map(oddity).collect()
}

fn is_number_parameter(tree: &Tree, at: usize) -> bool {
    let parameters =
        function_around(tree, at).and_then(|function| function.parameters).map(|open| tree.parameters(open));
    parameters.into_iter().flatten().any(|parameter| {
        let is_number =
            |name: usize| (parameter.declaration.start..name).all(|at| words::is_builtin_type(tree.text(at)));
        parameter.name.is_some_and(|name| tree.text(name) == tree.text(at) && is_number(name))
    })
}

/// A null for a pointer parameter that the function uses.
pub fn null_arguments(tree: &Tree) -> Vec<Oddity> {
    let mut found = Vec::new();
    for (function, body) in tree.definitions() {
        let (Some(name), Some(open)) = (function.name(), function.parameters) else { continue };
        for (index, parameter) in tree.parameters(open).into_iter().enumerate() {
            let is_used = |&at: &usize| !tree.occurrences_in(tree.text(at), tree.group(body)).is_empty();
            let Some(own) = parameter.name.filter(|&at| tree.before(at) == "*").filter(is_used) else { continue };
            let calls = tree.argument_lists(name, usize::MAX).into_iter();
            let nulls = calls
                .filter_map(|call| tree.elements(call).get(index).cloned())
                .filter(|span| is_null(tree, span.clone()));
            found.extend(
                nulls.map(|null| unknown_value(tree, null, &spell(&tree.tokens[parameter.declaration.start..own]))),
            );
        }
    }
    found
}

/// A null for the address that an atomic operation, a load, a store or a copy takes first.
pub fn null_addresses(tree: &Tree) -> Vec<Oddity> {
    let takes_address =
        |name: &str| ["atomic", "__ld", "__st", "memcpy", "memset"].iter().any(|start| name.starts_with(start));
    let calls = (1..tree.tokens.len()).filter(|&at| tree.opens(at, "(") && takes_address(tree.before(at)));
    let nulls =
        calls.filter_map(|open| tree.elements(open).into_iter().next()).filter(|first| is_null(tree, first.clone()));
    nulls.map(|null| unknown_value(tree, null, "int *")).collect()
}

/// With a parameter or else a global variable of this type in the place of `value`.
fn unknown_value(tree: &Tree, value: Span, of_type: &str) -> Oddity {
    let name = fresh_name(tree);
    let declaration = format!("{of_type}{name}");
    let function = function_around(tree, value.start);
    let parameter = function.and_then(|function| with_parameter(tree, function, &declaration, &name));
    let outermost = tree.items.iter().find(|item| item.kind != ItemKind::Namespace && item.span.contains(&value.start));
    let global = outermost
        .into_iter()
        .cartesian_product(["", "__device__ "])
        .map(|(item, space)| Edit::write(item.span.start..item.span.start, &format!("{space}{declaration};")));
    let is_on_device =
        function.is_some_and(|function| function.prefix().any(|at| words::is_execution_space(tree.text(at))));
    let declared = parameter.into_iter().chain(global.skip(usize::from(is_on_device)));
    Oddity::new(declared.map(|edit| edit.and(Edit::write(value.clone(), &name))))
}

/// The function gets a first parameter, and so do those that call it. `None` if a call stands outside any function.
pub fn with_parameter(tree: &Tree, function: &Item, declaration: &str, name: &str) -> Option<Edit> {
    let (mut functions, mut edits, mut done) = (vec![function], Vec::new(), 0);
    while let Some(function) = functions.get(done) {
        let own_name =
            function.name().filter(|&at| !matches!(tree.text(at), "main" | "operator") && done < MOST_CALLERS)?;
        for list in tree.argument_lists(own_name, usize::MAX).into_iter().unique() {
            // In a function, `A a(b);` looks like a declaration of one.
            let declares = |item: &Item| item.parameters == Some(list) && (!item.is_local || item.body.is_some());
            let is_declaration = tree.items.iter().any(declares);
            let comma = if tree.inside(list).is_empty() { "" } else { ", " };
            edits.push(Edit::write(
                list + 1..list + 1,
                &format!("{}{comma}", if is_declaration { declaration } else { name }),
            ));
            if !is_declaration {
                let caller = function_around(tree, list)?;
                let is_named_alike =
                    |other: &&Item| other.name().map(|at| tree.text(at)) == caller.name().map(|at| tree.text(at));
                if !functions.iter().any(is_named_alike) {
                    functions.push(caller);
                }
            }
        }
        done += 1;
    }
    Some(Edit::all(edits))
}

/// Local numbers and pointers that are read before they are set, and pointers that are only ever null.
pub fn unset_variables(tree: &Tree) -> Vec<Oddity> {
    let oddity = |variable: &Item| {
        let name = variable.names.iter().copied().exactly_one().ok()?;
        let function = tree.parent(variable).filter(|parent| parent.kind == ItemKind::Function)?;
        let (declared, end) = (tree.declared_type(variable), tree.end_before_semicolon(variable));
        let is_pointer = tree.before(name) == "*";
        let is_plain = declared.start == variable.span.start
            && (is_pointer
                || declared
                    .clone()
                    .all(|at| words::is_builtin_type(tree.text(at)) || words::is_qualifier(tree.text(at))));
        let is_null =
            tree.text(name + 1) == "=" && is_null(tree, name + 2..end) || tree.text(name + 1) == "{" && end == name + 3;
        let first_use = tree.uses(variable, name).next()?;
        if !is_plain || end > name + 1 && !(is_pointer && is_null) || !is_read(tree, first_use) {
            return None;
        }
        let parameter = with_parameter(tree, function, &spell(&tree.tokens[declared.start..=name]), tree.text(name));
        let parameter = parameter.map(|edit| edit.and(Edit::delete(variable.span.clone())));
        Some(Oddity::new(parameter.into_iter().chain((!is_pointer).then(|| Edit::write(end..end, " = 1")))))
    };
    tree.items_of(ItemKind::Variable).filter_map(oddity).collect()
}

fn is_read(tree: &Tree, at: usize) -> bool {
    let is_output = tree.before(at) == "(" && tree.before(at - 1).starts_with("\"=");
    let is_assigned = tree.text(at + 1) == "=" && tree.before(at) != "*";
    let is_unevaluated =
        [1, 2].iter().any(|back| matches!(tree.text(at.wrapping_sub(*back)), "sizeof" | "decltype" | "void"));
    !is_output && !is_assigned && !is_unevaluated && tree.before(at) != "&"
}

pub fn divisions_by_zero(tree: &Tree) -> Vec<Oddity> {
    let zeros =
        (1..tree.tokens.len()).filter(|&at| tree.text(at) == "0" && matches!(tree.before(at), "/" | "%" | "/=" | "%="));
    zeros.map(|at| Oddity::new([Edit::write(at..at + 1, "2")])).collect()
}

/// `k<<<1>>>()`
pub fn launches_without_block(tree: &Tree) -> Vec<Oddity> {
    let short = (1..tree.tokens.len()).filter(|&at| tree.opens(at, "<<<") && tree.elements(at).len() < 2);
    short.map(|open| Oddity::new([Edit::write(tree.inside(open), "1, 1")])).collect()
}
