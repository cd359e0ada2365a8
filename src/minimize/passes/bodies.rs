//! Empties a function, or leaves only its declaration.

use super::{Edit, Input};
use crate::syntax::{Item, Tree};

const MOST_CHECKED_TOKENS: usize = 2_000;

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    // In a large text, nothing checks that a device function that is called still has a body.
    let may_lose_body =
        |function: &Item| tree.tokens.len() <= MOST_CHECKED_TOKENS || !tree.has(function.prefix(), "__device__");
    let edits = |(function, body)| {
        [Some(emptied(function, body)), may_lose_body(function).then(|| without_body(function, body, tree))]
    };
    tree.definitions().flat_map(edits).flatten().collect()
}

fn emptied(function: &Item, body: usize) -> Edit {
    Edit::write(function.colon.unwrap_or(body)..function.span.end, "{}")
}

/// A member defined outside its class cannot be declared there, so it goes altogether.
fn without_body(function: &Item, body: usize, tree: &Tree) -> Edit {
    if tree.is_qualified(function) {
        Edit::delete(function.span.clone())
    } else {
        Edit::write(function.colon.unwrap_or(body)..function.span.end, ";")
    }
}
