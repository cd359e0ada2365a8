//! Functions that return nothing, and values that nothing takes.

use itertools::Itertools;

use super::values::with_parameter;
use super::{Edit, Oddity, fresh_name, function_around};
use crate::syntax::{Item, ItemKind, Span, Statement, StatementKind, TokenKind, Tree, spell, words};

/// The body of a function or a lambda.
struct Body<'a> {
    open: usize,
    /// Empty for a constructor, and for a lambda that leaves it unsaid.
    result: Span,
    function: Option<&'a Item>,
}

fn bodies(tree: &Tree) -> Vec<Body<'_>> {
    let after_arrow = |head: Span| tree.find(head.clone(), "->").map(|arrow| arrow + 1..head.end);
    let functions = tree.definitions().filter_map(|(function, open)| {
        let (name, parameters) = (function.name()?, function.parameters?);
        let is_conversion = tree.text(name) == "operator" && tree.has_no_result(function);
        let declared = if is_conversion { name + 1..parameters } else { tree.declared_type(function) };
        Some(Body { open, result: after_arrow(parameters..open).unwrap_or(declared), function: Some(function) })
    });
    let lambdas = (1..tree.tokens.len()).filter_map(|at| {
        let open = lambda_body(tree, at)?;
        Some(Body { open, result: after_arrow(at..open).unwrap_or(open..open), function: None })
    });
    functions.chain(lambdas).collect()
}

/// The brace of the lambda that starts here.
fn lambda_body(tree: &Tree, at: usize) -> Option<usize> {
    let follows_operand = matches!(tree.before(at), ")" | "]" | "[" | "operator" | "auto")
        || tree.kind(at - 1) != Some(TokenKind::Punctuation) && tree.before(at) != "return";
    let is_start = tree.opens(at, "[") && !tree.opens_attribute(at) && !follows_operand;
    let mut rest = tree.top_level(at..if is_start { tree.tokens.len() } else { at });
    rest.find(|&at| matches!(tree.text(at), "{" | ")" | "," | ";" | "=")).filter(|&at| tree.opens(at, "{"))
}

/// The one that ends a block.
fn last_statement(tree: &Tree, open: usize) -> Option<&Statement> {
    let inside = tree.inside(open);
    let ending =
        tree.statements.iter().filter(|found| found.span.end == inside.end && found.span.start >= inside.start);
    ending.min_by_key(|found| found.span.start)
}

/// A loop without an end does not count: it only stands for a body that was taken out.
fn always_returns(tree: &Tree, statement: &Statement) -> bool {
    let start = statement.span.start;
    let returns = |span: &Span| tree.statements.iter().any(|inner| inner.span == *span && always_returns(tree, inner));
    match (statement.kind, tree.text(start)) {
        (StatementKind::Block, _) => last_statement(tree, start).is_some_and(|last| always_returns(tree, last)),
        (StatementKind::Control, "if") => statement.branches.len() == 2 && statement.branches.iter().all(returns),
        (_, first) => matches!(first, "return" | "throw" | "co_return" | "goto" | "__builtin_unreachable"),
    }
}

fn is_expression(tree: &Tree, statement: &Statement) -> bool {
    let first = tree.text(statement.span.start);
    let is_other = words::is_asm(first) || matches!(first, ";" | "return" | "break" | "continue" | "goto" | "throw");
    statement.kind == StatementKind::Simple && tree.before(statement.span.end) == ";" && !is_other
}

pub fn missing_returns(tree: &Tree) -> Vec<Oddity> {
    let oddity = |Body { open, result, function }: Body| {
        let is_needless = result.is_empty()
            || tree.before(result.end) == "void"
            || tree.has(result.clone(), "auto") && tree.occurrences_in("return", tree.group(open)).is_empty()
            || function.and_then(Item::name).is_some_and(|name| tree.text(name) == "main")
            || tree.group(open).any(|at| tree.text(at).starts_with("co_"));
        let last = last_statement(tree, open);
        if is_needless || last.is_some_and(|last| always_returns(tree, last)) {
            return None;
        }
        let close = tree.inside(open).end;
        let is_stub = |last: &&Statement| last.span.clone().map(|at| tree.text(at)).join("") == "for(;;);";
        let end = last.filter(is_stub).map_or(close, |stub| stub.span.start)..close;
        let returned = last.filter(|last| is_expression(tree, last)).map(returning);
        let parameters = function.and_then(|function| function.parameters).map(|open| tree.parameters(open));
        let names = parameters.into_iter().flatten().filter_map(|parameter| parameter.name).map(|at| tree.text(at));
        let is_number = result.clone().all(|at| words::is_builtin_type(tree.text(at)));
        let values = is_number.then_some("0").into_iter().chain(names).chain(["{}", "*this"]);
        // A constant result can let the front end evaluate a call, and so never compile the function.
        let handed_through = function.and_then(|function| {
            let name = fresh_name(tree);
            let declaration = format!("{} {name}", spell(&tree.tokens[result.clone()]));
            let parameter = with_parameter(tree, function, &declaration, &name)?;
            Some(parameter.and(Edit::write(end.clone(), &format!("return {name};"))))
        });
        let without_result = Edit::write(result, "void").and(Edit::delete(end.clone()));
        let appended = values.map(|value| Edit::write(end.clone(), &format!("return {value};")));
        Some(Oddity::new(returned.into_iter().chain([without_result]).chain(appended).chain(handed_through)))
    };
    bodies(tree).into_iter().filter_map(oddity).collect()
}

fn returning(statement: &Statement) -> Edit {
    Edit::write(statement.span.start..statement.span.start, "return ")
}

/// Statements that neither call nor change anything.
pub fn discarded_values(tree: &Tree) -> Vec<Oddity> {
    let bodies = bodies(tree);
    let oddity = |statement: &Statement| {
        let Span { start, end } = statement.span;
        let block =
            tree.statements.iter().rfind(|outer| outer.kind == StatementKind::Block && outer.span.contains(&start))?;
        // The last statement in `({ ... })` gives its value, and those of a requirement are never run.
        let opener = block.span.start;
        let head = tree.opener(opener - 1).filter(|_| tree.before(opener) == ")").unwrap_or(opener);
        if tree.before(opener) == "(" && end + 1 == block.span.end || tree.before(head) == "requires" {
            return None;
        }
        let ended =
            bodies.iter().find(|body| last_statement(tree, body.open).is_some_and(|last| last.span == statement.span));
        let returned = ended.map(|body| match tree.before(body.result.end) {
            "void" => returning(statement).and(Edit::write(body.result.clone(), "auto")),
            _ => returning(statement),
        });
        let named = Edit::write(start..start, &format!("auto {} = ", fresh_name(tree)));
        let function = tree.items_of(ItemKind::Function).find(|function| {
            tree.name_end(start) == end - 1 && function.name().is_some_and(|name| tree.text(name) == tree.text(start))
        });
        let called = function.map(|function| {
            Edit::write(end - 1..end - 1, if tree.has(function.prefix(), "__global__") { "<<<1, 1>>>()" } else { "()" })
        });
        let is_in_kernel =
            function_around(tree, start).is_some_and(|function| tree.has(function.prefix(), "__global__"));
        let returned = returned.filter(|_| !is_in_kernel || ended.is_some_and(|body| body.function.is_none()));
        Some(Oddity::new(called.into_iter().chain(returned).chain([named])))
    };
    tree.statements
        .iter()
        .filter(|found| is_expression(tree, found) && !has_effect(tree, found.span.clone()))
        .filter_map(oddity)
        .collect()
}

/// What stands in braces is the business of other statements, or of a constructor.
fn has_effect(tree: &Tree, span: Span) -> bool {
    tree.top_level(span.clone()).any(|at| match tree.text(at) {
        "(" if tree.text(at + 1) == "void" || tree.text(at + 1) == "{" => true,
        "(" if at > span.start && (tree.is_identifier(at - 1) || tree.opener(at - 1).is_some()) => true,
        "(" | "[" => has_effect(tree, tree.inside(at)) && lambda_body(tree, at).is_none(),
        "==" | "!=" | "<=" | ">=" => false,
        "++" | "--" | "new" | "delete" | "co_await" | "co_yield" | "co_return" | "operator" | "<<" => true,
        text => text.ends_with('='),
    })
}

/// A `;` that follows a statement or a declaration.
pub fn empty_statements(tree: &Tree) -> Vec<Oddity> {
    let empty = tree.statements.iter().map(|statement| &statement.span).filter(|span| tree.text(span.start) == ";");
    let spare = empty.filter(|span| matches!(tree.before(span.start), ";" | "{"));
    spare.map(|span| Oddity::new([Edit::delete(span.clone())])).collect()
}
