//! Shrinks PTX: by statements, then within instructions.

use itertools::Itertools;

use super::{Edit, Input};
use crate::syntax::{Language, StatementKind, TokenKind, lex};

/// Singly, and in halves, quarters and so on, since most of a module is beside the point.
pub fn statements(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let all =
        || tree.statements.iter().filter(|statement| tree.kind(statement.span.start) != Some(TokenKind::FileStart));
    let is_instruction = |start: usize, end: usize| !tree.text(start).starts_with('.') && tree.before(end) == ";";
    let instructions =
        all().map(|statement| statement.span.clone()).filter(|span| is_instruction(span.start, span.end)).collect_vec();
    let sizes = std::iter::successors(Some(instructions.len() / 2), |size| Some(size / 2)).take_while(|&size| size > 1);
    let chunks = sizes
        .flat_map(|size| instructions.chunks(size))
        .map(|chunk| Edit::all(chunk.iter().cloned().map(Edit::delete)));
    let blocks = all()
        .filter(|statement| statement.kind == StatementKind::Block)
        .map(|block| Edit::keep(block.span.clone(), tree.inside(block.span.start)));
    all().map(|statement| Edit::delete(statement.span.clone())).chain(chunks).chain(blocks).collect()
}

/// Drops a guard or a modifier, or puts a constant in a register's place.
pub fn instructions(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for at in (1..tree.tokens.len()).filter(|&at| tree.kind(at) == Some(TokenKind::Word)) {
        let word = tree.text(at);
        match (tree.before(at), tree.text(at + 1)) {
            ("@", _) => edits.push(Edit::delete(at - 1..at + 1)),
            ("!", _) => edits.push(Edit::delete(at.saturating_sub(2)..at + 1)),
            (",", "," | ";" | "}") => edits.push(Edit::write(at..at + 1, "0")),
            _ => {}
        }
        let parts = word.split('.').collect_vec();
        for dropped in 1..parts.len() {
            let shorter = parts[..dropped].iter().chain(&parts[dropped + 1..]).join(".");
            edits.push(Edit::replace(at..at + 1, lex(&shorter, Language::Ptx)));
        }
    }
    edits
}
