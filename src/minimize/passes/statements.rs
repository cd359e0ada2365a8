//! Deletes a statement, or a run of them to the end of their block.

use super::{Edit, Input};
use crate::syntax::StatementKind;

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for statement in &tree.statements {
        let span = statement.span.clone();
        let follows_statement =
            matches!(tree.before(span.start), ";" | "{" | "}") || tree.before(span.start).starts_with('#');
        match statement.kind {
            StatementKind::Declaration => {}
            StatementKind::Block if !follows_statement => edits.push(Edit::delete(tree.inside(span.start))),
            _ if follows_statement || tree.before(span.start) == ":" => edits.push(Edit::delete(span.clone())),
            _ => edits.push(Edit::write(span.clone(), ";")),
        }
        if statement.kind == StatementKind::Block {
            // Nothing depends on a block's later half, so that can go without the earlier one.
            let inside = tree.inside(span.start);
            let ends: Vec<usize> = tree.top_level(inside.clone()).filter(|&at| tree.text(at) == ";").collect();
            edits.extend(
                ends.get(ends.len() / 2).filter(|_| ends.len() > 3).map(|&middle| Edit::delete(middle + 1..inside.end)),
            );
        }
    }
    edits
}
