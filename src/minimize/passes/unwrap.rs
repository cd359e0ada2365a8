//! Replaces a statement by one inside it, and a lambda by its body.

use rustc_hash::FxHashSet;

use super::{Edit, Input};
use crate::minimize::edit::substitute;
use crate::syntax::{Span, Statement, StatementKind, Token, Tree, lex_cpp, words};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    let bodies: FxHashSet<usize> = tree.definitions().map(|(_, body)| body).collect();
    let enclosing = tree.innermost_spans();
    for statement in &tree.statements {
        let span = statement.span.clone();
        match statement.kind {
            StatementKind::Control => {
                edits.extend(statement.branches.iter().map(|branch| Edit::keep(span.clone(), branch.clone())));
                edits.extend(loop_variable_as_local(tree, statement));
                edits.extend(first_element_only(tree, statement));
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
            StatementKind::Block if bodies.contains(&span.start) => {}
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

/// `for (T x : range) use(x);` as `use(range[0]);`
fn first_element_only(tree: &Tree, statement: &Statement) -> Option<Edit> {
    let (header, body) = (tree.inside(statement.header?), statement.branches.first()?);
    let colon = tree.find(header.clone(), ":")?;
    let first = [&tree.tokens[colon + 1..header.end], &lex_cpp("[0]")].concat();
    Some(substitute(tree, body.clone(), tree.before(colon), &first).and(Edit::delete(statement.span.start..body.start)))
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
