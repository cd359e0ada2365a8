//! Drops every library at once, and mends the user's code where it then fails to compile.
//!
//! Without libraries a test takes milliseconds, so this is tried before any test of the whole input.

use anyhow::Result;
use itertools::Itertools;

use super::kernels::{Entry, is_device_function};
use crate::minimize::edit::Edit;
use crate::minimize::passes::loop_variable_as_local;
use crate::minimize::tester::Tester;
use crate::minimize::{Answer, Reducer};
use crate::process::parallel_find;
use crate::syntax::{Language, Layout, Span, StatementKind, Token, Tree};

const MOST_TOKENS: usize = 30_000;
const MOST_MENDINGS: usize = 48;
const MOST_ENTRIES: usize = 64;

impl Reducer<'_> {
    pub(in crate::minimize) fn sever_libraries(&mut self) -> Result<()> {
        let is_users = |token: &&Token| !token.library;
        // Headers from -I are the user's own while they are few, and else a library like any other.
        let are_headers_few = self.tree.tokens.iter().filter(is_users).count() <= MOST_TOKENS;
        let own = self
            .tree
            .tokens
            .iter()
            .filter(is_users)
            .filter(|token| are_headers_few || !token.is_included)
            .cloned()
            .collect_vec();
        if own.len() == self.tokens() || own.len() > MOST_TOKENS {
            return Ok(());
        }
        let (tokens, answer) = mended(&self.tester, own)?;
        if answer == Answer::Interesting {
            self.commit(tokens);
            return Ok(());
        }
        if !self.tester.oracle.depends_on_kernels() {
            return Ok(());
        }
        // The library may only have been what called the user's functor.
        let tree = Tree::new(tokens, Language::Cpp);
        let functions =
            tree.definitions().map(|(function, _)| function).filter(|function| is_device_function(&tree, function));
        let mut kernels = functions
            .filter_map(|function| Entry::new(&tree, function, None))
            .flat_map(|entry| entry.callers())
            .collect_vec();
        kernels.reverse();
        kernels.truncate(MOST_ENTRIES);
        let found = parallel_find(self.jobs, &kernels, |kernel| {
            let tokens = [&tree.tokens[..], kernel].concat();
            Ok((self.tester.test(&tokens, "fresh kernel")? == Answer::Interesting).then_some(tokens))
        })?;
        found.into_iter().for_each(|tokens| self.commit(tokens));
        Ok(())
    }
}

/// Edits away whatever has errors, until the text compiles or nothing more can be done.
pub(super) fn mended(tester: &Tester, mut tokens: Vec<Token>) -> Result<(Vec<Token>, Answer)> {
    for _ in 0..MOST_MENDINGS {
        let (answer, complaints) = tester.diagnose(&tokens, Layout::TokenPerLine, "without libraries")?;
        if answer != Answer::Rejected {
            let answer = tester.test(&tokens, "without libraries")?;
            return Ok((tokens, answer));
        }
        let errors = complaints.into_iter().map(|complaint| complaint.line.start);
        let tree = Tree::new(tokens, Language::Cpp);
        let enclosing = tree.innermost_spans();
        let mendings =
            errors.sorted().unique_by(|&at| enclosing[at].start).map(|at| mending(&tree, at, enclosing[at].clone()));
        let balanced = mendings
            .filter(|(edit, _)| edit.splices.iter().all(|(span, _)| tree.is_balanced(span.clone())))
            .collect_vec();
        // Errors often follow from an earlier one, so nothing is deleted while a gentler mending comes first.
        let is_gentle = balanced.first().is_some_and(|(_, is_gentle)| *is_gentle);
        let edit = Edit::all(balanced.into_iter().take_while(|mending| mending.1 == is_gentle).map(|(edit, _)| edit));
        if edit.splices.is_empty() || !edit.fits(&tree.tokens) {
            return Ok((tree.tokens, answer));
        }
        tokens = edit.apply(&tree.tokens);
    }
    Ok((tokens, Answer::Rejected))
}

/// The least edit that removes the error at `at`, and whether it keeps the statement.
fn mending(tree: &Tree, at: usize, enclosing: Span) -> (Edit, bool) {
    let control = tree
        .statements
        .iter()
        .find(|statement| statement.kind == StatementKind::Control && statement.span == enclosing);
    if let Some((statement, body)) = control.and_then(|statement| Some((statement, statement.branches.first()?))) {
        let is_in_range = statement.header.is_some_and(|open| tree.has(open + 1..at, ":"));
        let local = loop_variable_as_local(tree, statement).filter(|_| is_in_range);
        return (local.unwrap_or_else(|| Edit::keep(enclosing, body.clone())), true);
    }
    let Some(item) = tree.items.iter().find(|item| item.span == enclosing) else {
        let is_governed = matches!(tree.before(enclosing.start), ")" | "else");
        return (Edit::write(enclosing, if is_governed { ";" } else { "" }), false);
    };
    // `T x(a, b)` with `int` for its type has an argument too many.
    let arguments = item
        .name()
        .map(|name| name + 1)
        .filter(|&open| item.is_local && tree.group(open).contains(&at))
        .map(|open| tree.elements(open));
    if let Some(arguments) = arguments.filter(|arguments| arguments.len() > 1) {
        return (Edit::delete_element(&arguments, arguments.len() - 1), true);
    }
    let initializer =
        tree.find(enclosing.clone(), "=").filter(|&equals| equals < at && tree.text(item.head) != "using");
    let name = Some(at)
        .filter(|&at| tree.is_identifier(at) && !item.names.contains(&at))
        .map(|at| tree.name_start(at)..tree.name_end(at));
    match (initializer, name, item.colon.zip(item.body)) {
        (Some(equals), ..) if !tree.has(item.prefix(), "auto") && !tree.has(enclosing.start..equals, "auto") => {
            (Edit::write(equals + 1..enclosing.end - 1, "{}").unless_same(tree, enclosing), true)
        }
        (None, _, Some((colon, body))) if (colon..body).contains(&at) => (Edit::delete(colon..body), true),
        (None, Some(name), _) => {
            (Edit::write(name.start - usize::from(tree.before(name.start) == "typename")..name.end, "int"), true)
        }
        _ => (Edit::delete(enclosing), false),
    }
}

impl Edit {
    /// An edit that would change nothing gives way to deleting the whole.
    fn unless_same(self, tree: &Tree, whole: Span) -> Self {
        let is_same = self.splices.iter().all(|(span, with)| {
            tree.tokens[span.clone()].iter().map(|token| &token.text).eq(with.iter().map(|token| &token.text))
        });
        if is_same { Self::delete(whole) } else { self }
    }
}
