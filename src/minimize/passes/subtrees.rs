//! Shrinks a derivation, written as nested lists: drops a node, or puts a descendant in its place.

use super::{Edit, Input};

/// Descendants further down get their turn once nearer ones have moved up.
const MOST_HOISTED: usize = 6;

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    // A node is `[rule, id, [fillings]]`; a list of nodes starts with a bracket.
    let is_node = |at: &usize| {
        tree.opens(*at, "[")
            && tree.text(at + 2) == ","
            && tree.text(at + 4) == ","
            && tree.after(at + 5) + 1 == tree.after(*at)
    };
    let mut edits = Vec::new();
    for open in (0..tree.tokens.len()).filter(|&at| tree.opens(at, "[")) {
        let elements = tree.elements(open);
        if is_node(&open) {
            edits.extend(
                tree.inside(open)
                    .filter(is_node)
                    .take(MOST_HOISTED)
                    .map(|inner| Edit::keep(tree.group(open), tree.group(inner))),
            );
        } else if is_node(&(open + 1)) {
            edits.extend((0..elements.len()).map(|index| Edit::delete_element(&elements, index)));
        }
    }
    edits
}
