//! Deletes at once all that the needed declarations no longer reach.

use super::{Edit, Input};
use crate::minimize::steps::{deleting_dead, pinned_items};
use crate::syntax::Slicer;

pub fn edits(&Input { tree, pinned }: &Input) -> Vec<Edit> {
    let roots = pinned_items(tree, pinned);
    if roots.is_empty() { Vec::new() } else { vec![deleting_dead(tree, &Slicer::new(tree).live(roots, &[]))] }
}
