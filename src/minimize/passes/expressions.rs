//! Replaces an expression by an operand, by an argument, or by a literal.

use super::{Edit, Input};
use crate::syntax::{ItemKind, Span, StatementKind, TokenKind, Tree};

/// A longer chain of operators is only cut, not also replaced piece by piece.
const LONG_CHAIN: usize = 12;
/// So many of the names in an operand are each tried in its place.
const NAMES_TRIED: usize = 2;

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut pending: Vec<Span> = Vec::new();
    for statement in &tree.statements {
        let Span { start, end } = statement.span;
        match statement.kind {
            StatementKind::Simple if tree.before(end) == ";" => {
                pending.push(start + usize::from(tree.text(start) == "return")..end - 1)
            }
            StatementKind::Control => {
                pending.extend(statement.header.into_iter().flat_map(|open| tree.split(tree.inside(open), ";")))
            }
            _ => {}
        }
    }
    for item in &tree.items {
        let Some(name) =
            item.name().filter(|_| item.kind == ItemKind::Variable || item.is_local && item.body.is_none())
        else {
            pending.extend(
                item.colon.zip(item.body).into_iter().flat_map(|(colon, body)| tree.split(colon + 1..body, ",")),
            );
            continue;
        };
        let end = tree.end_before_semicolon(item);
        if let Some(opening) = tree.top_level(name + 1..end).find(|&at| matches!(tree.text(at), "=" | "{" | "(")) {
            edits.push(Edit::delete(opening..end));
            pending.extend(if tree.text(opening) == "=" {
                tree.split(opening + 1..end, ",")
            } else {
                tree.elements(opening)
            });
        }
    }
    while let Some(span) = pending.pop() {
        if !span.is_empty() {
            simplify(tree, span, &mut edits, &mut pending);
        }
    }
    edits
}

fn simplify(tree: &Tree, span: Span, edits: &mut Vec<Edit>, pending: &mut Vec<Span>) {
    let operators: Vec<usize> =
        tree.top_level(span.clone()).filter(|&at| at > span.start && is_binary_operator(tree, at)).collect();
    let bounds = [span.start]
        .into_iter()
        .chain(operators.iter().map(|at| at + 1))
        .zip(operators.iter().copied().chain([span.end]));
    let operands: Vec<Span> = bounds.map(|(start, end)| start..end).collect();
    let is_whole_statement = tree.text(span.end) == ";" && matches!(tree.before(span.start), ";" | "{" | "}");
    if !is_whole_statement {
        edits.extend(["0", "1"].map(|literal| Edit::write(span.clone(), literal)));
    }
    for (index, &operator) in operators.iter().enumerate() {
        edits.extend([
            Edit::delete(span.start..operator + 1),
            Edit::delete(operator..span.end),
            Edit::delete(operator..operands[index + 1].end),
        ]);
        if tree.text(operator).ends_with('=') {
            edits.push(Edit::write(operator + 1..span.end, "0"));
        }
    }
    for operand in operands.iter().filter(|operand| !operand.is_empty()) {
        if (1..LONG_CHAIN).contains(&operators.len()) {
            edits.extend([Edit::keep(span.clone(), operand.clone()), Edit::write(operand.clone(), "1")]);
        }
        let names =
            operand.clone().filter(|&at| tree.is_identifier(at) && !matches!(tree.text(at + 1), "(" | "<" | "::"));
        edits.extend(
            names.take(NAMES_TRIED).filter(|_| operand.len() > 2).map(|at| Edit::keep(operand.clone(), at..at + 1)),
        );
        let parts: Vec<usize> = tree.top_level(operand.clone()).collect();
        for &at in parts.iter().take(LONG_CHAIN) {
            let is_group = tree.closer(at).is_some();
            if at > operand.start && (is_group || matches!(tree.text(at), "." | "->")) {
                edits.push(Edit::delete(at..operand.end));
                edits.push(Edit::delete(if is_group {
                    tree.group(at)
                } else {
                    at..tree.after(at + 1).min(operand.end)
                }));
            }
            if at > operand.start && matches!(tree.text(at), "." | "->") {
                edits.push(Edit::delete(operand.start..at + 1));
            }
            if is_group && !tree.has(tree.inside(at), ";") {
                let elements = tree.elements(at);
                edits.extend(
                    elements
                        .iter()
                        .take(4)
                        .filter(|_| tree.text(at) != "<")
                        .map(|element| Edit::keep(operand.clone(), element.clone())),
                );
                let is_cast = at == operand.start && tree.starts_declaration(at + 1) || tree.text(at) == "<";
                pending.extend(elements.into_iter().filter(|_| !is_cast));
            }
        }
        // A prefix operator or a cast.
        if parts.len() > 1 && tree.kind(operand.start) == Some(TokenKind::Punctuation) {
            edits.push(Edit::delete(operand.start..parts[1]));
        }
    }
}

fn is_binary_operator(tree: &Tree, at: usize) -> bool {
    let is_symbol = tree.kind(at) == Some(TokenKind::Punctuation) && tree.partner(at).is_none();
    let follows_operand = tree.kind(at - 1) != Some(TokenKind::Punctuation)
        || tree.opener(at - 1).is_some()
        || matches!(tree.before(at), "++" | "--");
    is_symbol && follows_operand && !matches!(tree.text(at), "." | "->" | "::" | "++" | "--" | "..." | "!" | "~")
}
