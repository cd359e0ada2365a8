//! Shrinks inline assembly: its instructions, their modifiers, and its operands with their numbers.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Edit, Input};
use crate::syntax::{Span, TokenKind, Tree, words};

static OPERAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%(\d+)").expect("a valid pattern"));
/// An instruction, a modifier, an entry of a list, or a guard.
static PARTS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [r#"[^;{}"\s][^;"]*;\s*|\\[nt]"#, r"\.[\w:]+", r", *[\w%]+(?:<\d+>)?", r"@!?\w+ "]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for at in (0..tree.tokens.len()).filter(|&at| words::is_asm(tree.text(at))) {
        let Some(open) = (at + 1..at + 3).find(|&open| tree.opens(open, "(")) else { continue };
        let inside = tree.inside(open);
        let literals =
            inside.start..inside.clone().find(|&at| tree.kind(at) != Some(TokenKind::Quoted)).unwrap_or(inside.end);
        let text = literals.clone().filter_map(|at| tree.text(at).strip_prefix('"')?.strip_suffix('"')).join("");
        let rewritten = |text: &str| Edit::write(literals.clone(), &format!("\"{text}\""));
        edits.push(rewritten(&text));
        for part in PARTS.iter().flat_map(|pattern| pattern.find_iter(&text)) {
            edits.push(rewritten(&[&text[..part.start()], &text[part.end()..]].concat()));
        }
        let sections = sections(tree, literals.end..inside.end);
        let operands =
            sections.iter().take(2).flat_map(|elements| (0..elements.len()).map(move |index| (elements, index)));
        for (number, (elements, index)) in operands.enumerate() {
            for stand_in in ["0", "%0"] {
                let renumber = |found: &Captures| match found[1].parse::<usize>() {
                    Ok(used) if used == number => stand_in.to_owned(),
                    Ok(used) if used > number => format!("%{}", used - 1),
                    _ => found[0].to_owned(),
                };
                edits.push(rewritten(&OPERAND.replace_all(&text, renumber)).and(Edit::delete_element(elements, index)));
            }
        }
        let colons = tree.top_level(inside.clone()).filter(|&at| matches!(tree.text(at), ":" | "::"));
        edits.extend(colons.map(|colon| Edit::delete(colon..inside.end)));
    }
    edits
}

/// Outputs, inputs and clobbers. `::` is two colons here.
fn sections(tree: &Tree, span: Span) -> Vec<Vec<Span>> {
    let colons = tree.top_level(span.clone()).filter(|&at| matches!(tree.text(at), ":" | "::")).chain([span.end]);
    let skipped = |colon: usize| (tree.text(colon) == "::").then(Vec::new);
    colons
        .tuple_windows()
        .flat_map(|(colon, next)| skipped(colon).into_iter().chain([tree.split(colon + 1..next, ",")]))
        .collect()
}
