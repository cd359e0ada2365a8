//! Deletes a few neighbouring tokens or groups, or a pair of brackets, with no idea of what they mean.

use super::{Edit, Input};
use crate::syntax::TokenKind;

const LONGEST_RUN: usize = 3;

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let is_part =
        |at: usize| tree.kind(at).is_some_and(|kind| kind != TokenKind::FileStart) && tree.opener(at).is_none();
    let mut edits = Vec::new();
    for start in (0..tree.tokens.len()).filter(|&at| is_part(at)) {
        let parts = tree.top_level(start..tree.tokens.len()).take_while(|&at| is_part(at)).take(LONGEST_RUN);
        edits.extend(parts.map(|last| Edit::delete(start..tree.after(last))));
        edits.extend(tree.closer(start).map(|_| Edit::keep(tree.group(start), tree.inside(start))));
    }
    edits
}
