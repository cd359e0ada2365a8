//! Removes a parameter together with its arguments, or a function's result together with its returns.

use super::{Edit, Input, MOST_USES};
use crate::minimize::edit::substitute;
use crate::syntax::{Item, ItemKind, Token, Tree, lex_cpp, words};

pub fn edits(&Input { tree, .. }: &Input) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in tree.items_of(ItemKind::Function) {
        let (Some(open), Some(name)) = (function.parameters, function.name()) else { continue };
        let parameters = tree.parameters(open);
        let lists = tree.argument_lists(name, MOST_USES);
        for (index, parameter) in parameters.iter().enumerate() {
            let without = |&list: &usize| {
                Some(tree.elements(list)).filter(|elements| (index + 1..=parameters.len()).contains(&elements.len()))
            };
            let removal = Edit::all(
                lists.iter().chain([&open]).filter_map(without).map(|elements| Edit::delete_element(&elements, index)),
            );
            edits.extend(parameter.default.clone().map(|default| Edit::delete(default.start - 1..default.end)));
            let scope = tree.after(open)..function.span.end;
            let used = parameter
                .name
                .map(|at| tree.text(at))
                .filter(|name| !tree.occurrences_in(name, scope.clone()).is_empty());
            let (Some(used), Some(body)) = (used, function.body) else {
                edits.push(removal);
                edits.extend(parameter.name.map(|at| Edit::delete(at..at + 1)));
                continue;
            };
            let is_kept = |token: &&Token| !words::is_qualifier(&token.text) && !token.text.starts_with('&');
            let local: Vec<Token> = tree.tokens[parameter.declaration.clone()]
                .iter()
                .filter(is_kept)
                .cloned()
                .chain(lex_cpp(";"))
                .collect();
            edits.push(removal.clone().and(Edit::replace(body + 1..body + 1, local)));
            let others = parameters
                .iter()
                .filter_map(|other| other.name)
                .filter(|&at| tree.text(at) != used)
                .take(3)
                .map(|at| vec![tree.tokens[at].clone()]);
            let passed =
                lists.iter().filter(|&&list| list != open).find_map(|&list| tree.elements(list).get(index).cloned());
            let stand_ins = others.chain([lex_cpp("0")]).chain(passed.map(|argument| tree.tokens[argument].to_vec()));
            edits.extend(
                stand_ins.map(|stand_in| removal.clone().and(substitute(tree, scope.clone(), used, &stand_in))),
            );
        }
        edits.extend(without_result(tree, function));
    }
    edits
}

fn without_result(tree: &Tree, function: &Item) -> Option<Edit> {
    let result = Some(tree.declared_type(function)).filter(|span| !span.is_empty())?;
    let returns = tree.occurrences_in("return", function.span.clone()).iter().map(|&at| Edit::delete(at..at + 1));
    Some(Edit::all(returns).and(Edit::write(result, "void")))
}
