//! Replaces a statement by one inside it, and a lambda by its body.

use super::{Edit, Input};
use crate::syntax::{Span, Statement, StatementKind, Token, Tree, lex_cpp, words};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    let enclosing = tree.innermost_spans();
    for statement in &tree.statements {
        let span = statement.span.clone();
        match statement.kind {
            StatementKind::Control => {
                edits.extend(statement.branches.iter().map(|branch| Edit::keep(span.clone(), branch.clone())));
                edits.extend(loop_variable_as_local(tree, statement));
                edits.extend(
                    statement.branches.get(1).map(|otherwise| Edit::delete(otherwise.start - 1..otherwise.end)),
                );
                if let (Some(open), Some(body)) = (statement.header, statement.branches.first()) {
                    let clauses = tree.split(tree.inside(open), ";");
                    edits.extend(
                        clauses.iter().filter(|_| clauses.len() > 1).map(|clause| Edit::delete(clause.clone())),
                    );
                    edits.extend(
                        clauses
                            .iter()
                            .map(|clause| Edit::replace(span.clone(), as_statement(&tree.tokens[clause.clone()]))),
                    );
                    edits.extend(
                        clauses.first().map(|first| {
                            Edit::replace(span.start..body.start, as_statement(&tree.tokens[first.clone()]))
                        }),
                    );
                }
            }
            StatementKind::Block => {
                let inside = tree.inside(span.start);
                edits.push(Edit::keep(span.clone(), inside.clone()));
                // A lambda's or statement expression's body, in place of the statement that holds it.
                let outer = &enclosing[span.start - 1];
                edits.extend((outer.end > span.end).then(|| Edit::keep(outer.clone(), inside)));
            }
            StatementKind::Simple if tree.text(span.start) == "return" => {
                edits.push(Edit::delete(span.start..span.start + 1))
            }
            StatementKind::Declaration => {
                edits.extend(tree.find(span.clone(), "=").map(|equals| Edit::delete(span.start..equals + 1)))
            }
            StatementKind::Simple => {}
        }
    }
    edits
}

fn as_statement(tokens: &[Token]) -> Vec<Token> {
    [tokens, &lex_cpp(";")].concat()
}

/// `for (const T &x : range) body` as `{ T x; body }`, which frees the range's type.
pub fn loop_variable_as_local(tree: &Tree, statement: &Statement) -> Option<Edit> {
    let header = tree.inside(statement.header.filter(|_| tree.text(statement.span.start) == "for")?);
    let declaration: Span = header.start..tree.find(header, ":")?;
    let is_kept = |token: &&Token| !words::is_qualifier(&token.text) && !token.text.starts_with('&');
    let local: Vec<Token> = tree.tokens[declaration.clone()].iter().filter(is_kept).cloned().collect();
    let Span { start, end } = statement.span;
    let opening =
        Edit::replace(start..statement.branches.first()?.start, [lex_cpp("{"), as_statement(&local)].concat());
    (!tree.has(declaration, "auto")).then(|| opening.and(Edit::write(end..end, "}")))
}
