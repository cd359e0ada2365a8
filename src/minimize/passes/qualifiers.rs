//! Deletes the words and clauses that only refine a declaration.

use super::{Edit, Input};
use crate::syntax::{ItemKind, TokenKind, words};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for at in 1..tree.tokens.len() {
        let word = tree.text(at);
        let is_refinement = words::is_qualifier(word)
            || words::is_specifier(word) && word != "typedef"
            || matches!(word, "final" | "override" | "typename");
        match word {
            _ if words::is_attribute(word) => {
                edits.push(Edit::delete(at..if tree.opens(at + 1, "(") { tree.after(at + 1) } else { at + 1 }))
            }
            "extern" if tree.kind(at + 1) == Some(TokenKind::Quoted) => edits.push(Edit::delete(at..at + 2)),
            "[" if tree.opens_attribute(at) => edits.push(Edit::delete(tree.group(at))),
            "public" | "private" | "protected" if tree.text(at + 1) != ":" => edits.push(Edit::delete(at..at + 1)),
            "::" if tree.name_start(at + 1) == at => edits.push(Edit::delete(at..at + 1)),
            "&" | "&&" if tree.is_identifier(at + 1) && matches!(tree.text(at + 2), "," | ")" | "=") => {
                edits.push(Edit::delete(at..at + 1))
            }
            _ if is_refinement => edits.push(Edit::delete(at..at + 1)),
            _ => {}
        }
    }
    for item in &tree.items {
        let head_end = item.body.unwrap_or(tree.end_before_semicolon(item));
        edits.extend(item.colon.map(|colon| Edit::delete(colon..head_end)));
        edits.extend(item.parameters.map(|open| Edit::delete(tree.after(open)..item.colon.unwrap_or(head_end))));
        if item.kind == ItemKind::Class && tree.text(item.head) == "class" {
            let labels =
                tree.occurrences_in("public", item.span.clone()).iter().filter(|&&at| tree.text(at + 1) == ":");
            edits.push(
                Edit::all(labels.map(|&at| Edit::delete(at..at + 2)))
                    .and(Edit::write(item.head..item.head + 1, "struct")),
            );
        }
    }
    edits
}
