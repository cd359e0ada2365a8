//! Takes a function out of a chain of calls: inlines it, or lets it be the kernel.

use itertools::Itertools;

use super::{Edit, Input, MOST_USES};
use crate::minimize::edit::{parenthesized, substitute};
use crate::syntax::{Item, Span, Token, Tree, lex_cpp, words};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let enclosing = tree.innermost_spans();
    let mut edits = Vec::new();
    for (function, body) in tree.definitions() {
        let (Some(name), Some(open)) = (function.name(), function.parameters) else { continue };
        let calls =
            tree.argument_lists(name, MOST_USES).into_iter().filter(|list| !function.span.contains(list)).collect_vec();
        let callee = Callee { tree, function, parameters: open, body: tree.inside(body) };
        let removal = Edit::delete(function.span.clone());
        for wrap in [false, true] {
            let inlined: Option<Vec<Edit>> = calls.iter().map(|&call| callee.as_expression(call, wrap)).collect();
            edits.extend(inlined.clone().map(|inlined| Edit::all(inlined).and(removal.clone())));
            edits.extend(inlined.into_iter().flatten());
        }
        if let [call] = calls[..] {
            let statement = enclosing[call].clone();
            edits.extend(
                [true, false]
                    .map(|by_name| callee.as_statements(call, statement.clone(), by_name).and(removal.clone())),
            );
            let caller = tree.definitions().map(|(caller, _)| caller).find(|caller| caller.span.contains(&call));
            edits.extend(caller.map(|caller| callee.in_place_of(caller)));
        }
    }
    edits
}

struct Callee<'a> {
    tree: &'a Tree,
    function: &'a Item,
    parameters: usize,
    body: Span,
}

impl Callee<'_> {
    fn call_span(&self, call: usize) -> Span {
        self.tree.operand_start(call)..self.tree.after(call)
    }

    fn arguments_for_parameters(&self, call: usize, wrap: bool) -> Edit {
        let tree = self.tree;
        Edit::all(tree.parameters(self.parameters).into_iter().zip(tree.elements(call)).filter_map(
            |(parameter, argument)| {
                let argument =
                    if wrap { parenthesized(&tree.tokens[argument]) } else { tree.tokens[argument].to_vec() };
                Some(substitute(tree, self.body.clone(), tree.text(parameter.name?), &argument))
            },
        ))
    }

    /// For a body that is one `return` or one expression.
    fn as_expression(&self, call: usize, wrap: bool) -> Option<Edit> {
        let tree = self.tree;
        let end = tree.find(self.body.clone(), ";").filter(|&at| at + 1 == self.body.end)?;
        let start = self.body.start + usize::from(tree.text(self.body.start) == "return");
        let value = self.arguments_for_parameters(call, wrap).apply_within(&tree.tokens, start..end);
        Some(Edit::replace(self.call_span(call), if wrap { parenthesized(&value) } else { value }))
    }

    /// The body goes ahead of the calling statement, and its last `return` gives the call's value.
    fn as_statements(&self, call: usize, statement: Span, by_name: bool) -> Edit {
        let tree = self.tree;
        let binding = if by_name { self.arguments_for_parameters(call, false) } else { Edit::default() };
        let last_return = tree.top_level(self.body.clone()).filter(|&at| tree.text(at) == "return").last();
        let mut ahead: Vec<Token> = Vec::new();
        for (parameter, argument) in
            tree.parameters(self.parameters).into_iter().zip(tree.elements(call)).filter(|_| !by_name)
        {
            ahead.extend(
                [&tree.tokens[parameter.declaration], &lex_cpp("="), &tree.tokens[argument], &lex_cpp(";")].concat(),
            );
        }
        ahead.extend(binding.apply_within(&tree.tokens, self.body.start..last_return.unwrap_or(self.body.end)));
        match last_return {
            Some(at) if at + 2 < self.body.end => {
                let value = binding.apply_within(&tree.tokens, at + 1..self.body.end - 1);
                Edit::replace(statement.start..statement.start, ahead).and(Edit::replace(self.call_span(call), value))
            }
            _ => Edit::replace(statement, ahead),
        }
    }

    /// Deletes the only caller, and takes over its execution space.
    fn in_place_of(&self, caller: &Item) -> Edit {
        let tree = self.tree;
        let is_kernel = tree.has(caller.prefix(), "__global__");
        let spaces = tree
            .top_level(caller.prefix())
            .filter(|&at| words::is_execution_space(tree.text(at)))
            .map(|at| tree.text(at))
            .join(" ");
        let prefix = self.function.prefix();
        let returns = tree.occurrences_in("return", self.body.clone()).iter().map(|&at| Edit::delete(at..at + 1));
        let promotion = match is_kernel {
            true => Edit::all(returns).and(Edit::write(prefix, "__global__ void")),
            false => Edit::write(prefix.start..tree.declared_type(self.function).start, &spaces),
        };
        promotion.and(Edit::delete(caller.span.clone()))
    }
}
