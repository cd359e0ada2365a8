//! Replaces a computed type or constant by what the compiler says it is.

use rustc_hash::FxHashMap;

use super::{Edit, Input};
use crate::minimize::values::Value;
use crate::syntax::{Span, Statement, Tree};

/// Those that are the same in every instantiation.
pub fn certain(input: &Input) -> Vec<Edit> {
    edits(input, true)
}

/// Those that are right for some instantiations, which may be the ones that matter.
pub fn possible(input: &Input) -> Vec<Edit> {
    edits(input, false)
}

fn edits(&Input { tree, knowledge }: &Input, always_holds: bool) -> Vec<Edit> {
    let positions: FxHashMap<u32, usize> = tree.tokens.iter().map(|token| token.id).zip(0..).collect();
    let branching: FxHashMap<Span, &Statement> = tree
        .statements
        .iter()
        .filter_map(|statement| {
            Some((tree.inside(statement.header.filter(|&open| tree.before(open) == "constexpr")?), statement))
        })
        .collect();
    let edit = |value: &Value| {
        let span = *positions.get(&value.first)?..positions.get(&value.last)? + 1;
        Some(match branching.get(&span) {
            Some(statement) => only_branch(tree, statement, usize::from(value.text[0].is("false"))),
            None => Edit::replace(span, value.text.clone()),
        })
    };
    knowledge.values.computed.iter().filter(|value| value.always_holds == always_holds).filter_map(edit).collect()
}

fn only_branch(tree: &Tree, statement: &Statement, index: usize) -> Edit {
    let is_governed = matches!(tree.before(statement.span.start), ")" | "else");
    match statement.branches.get(index) {
        Some(branch) => Edit::keep(statement.span.clone(), branch.clone()),
        None => Edit::write(statement.span.clone(), if is_governed { ";" } else { "" }),
    }
}
