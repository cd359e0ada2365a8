//! Deletes lines of plain text: in halves, quarters and so on, as indented blocks, and as the pair around a block.

use itertools::Itertools;

use super::{Edit, Input};
use crate::syntax::{Span, TokenKind};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let is_file_start = |at: usize| tree.kind(at) == Some(TokenKind::FileStart);
    let starts =
        (1..tree.tokens.len()).filter(|&at| tree.before(at) == "\n" || is_file_start(at - 1) || is_file_start(at));
    let lines: Vec<Span> = starts
        .chain([tree.tokens.len()])
        .tuple_windows()
        .map(|(start, end)| start..end)
        .filter(|line| !is_file_start(line.start))
        .collect();
    let sizes =
        std::iter::successors(Some(lines.len().div_ceil(2).max(1)), |&size| (size > 1).then(|| size.div_ceil(2)));
    let mut edits = sizes
        .flat_map(|size| lines.chunks(size))
        .map(|chunk| Edit::all(chunk.iter().cloned().map(Edit::delete)))
        .collect_vec();
    let indent =
        |line: &Span| if tree.kind(line.start) == Some(TokenKind::Space) { tree.text(line.start).len() } else { 0 };
    let mut open: Vec<&Span> = Vec::new();
    for line in lines.iter().filter(|line| tree.text(line.start) != "\n") {
        while let Some(opener) = open.pop_if(|opener| indent(opener) >= indent(line)) {
            edits.extend([Edit::delete(opener.start..line.start), Edit::delete(opener.start..line.end)]);
            edits.push(Edit::delete(opener.clone()).and(Edit::delete(line.clone())));
        }
        open.push(line);
    }
    edits
}
