//! Deletes at once all that the needed declarations no longer reach.

use super::{Edit, Input};
use crate::minimize::knowledge::deleting_dead;

pub fn edits(&Input { tree, knowledge }: &Input) -> Vec<Edit> {
    if knowledge.pinned.is_empty() {
        return Vec::new();
    }
    let slicer = knowledge.slicer(tree);
    let roots = knowledge.roots(tree, &slicer);
    if roots.len() == knowledge.extras.len() {
        Vec::new()
    } else {
        vec![deleting_dead(tree, &slicer, &slicer.live(roots, &[]))]
    }
}
