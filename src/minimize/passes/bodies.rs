//! Empties a function, or leaves only its declaration.

use super::{Edit, Input};
use crate::syntax::{Item, Tree};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    tree.definitions()
        .flat_map(|(function, body)| [emptied(function, body), without_body(function, body, tree)])
        .collect()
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
