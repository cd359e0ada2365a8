//! Copies into the case what it uses of the C++ library that nvcc includes by itself, so that this is reduced too.

use anyhow::Result;
use itertools::Itertools;

use crate::minimize::edit::Edit;
use crate::minimize::{Answer, Reducer};
use crate::syntax::{Item, ItemKind, Language, Layout, Token, TokenKind, Tree, lex_cpp, words};

/// The copies must not clash with the originals, so they go into namespaces of other names.
const LIBRARY_NAMESPACES: [&str; 2] = ["std", "__gnu_cxx"];
const PREFIX: &str = "own_";

impl Reducer<'_> {
    /// Says whether the case is now larger, but stands by itself.
    pub fn adopt_library(&mut self) -> Result<bool> {
        let is_one_file = self.tree.tokens.iter().filter(|token| token.kind == TokenKind::FileStart).count() == 1;
        let is_adopted = !self.tree.occurrences(&format!("{PREFIX}std")).is_empty();
        if !self.is_cpp() || !is_one_file || is_adopted || self.tree.occurrences("std").is_empty() {
            return Ok(false);
        }
        let headers = Tree::new(lex_cpp(&self.tester.oracle.implicit_declarations(&self.sources())?), Language::Cpp);
        let is_library = |item: &&Item| {
            item.kind == ItemKind::Namespace
                && item.name().is_some_and(|at| LIBRARY_NAMESPACES.contains(&headers.text(at)))
        };
        let namespaces =
            headers.items.iter().filter(is_library).filter(|item| headers.namespaces_around(item).len() == 1);
        let shared = with_shared_names(&headers);
        let copies = namespaces.flat_map(|item| shared.apply_within(&headers.tokens, item.span.clone())).collect_vec();
        if copies.is_empty() {
            return Ok(false);
        }
        let start = 1 + self.tree.tokens[1..].iter().take_while(|token| token.kind == TokenKind::Directive).count();
        let tokens =
            Edit::replace(start..start, copies).apply(&self.tree.tokens).into_iter().map(renamed).collect_vec();
        // The copies make the case larger, so it is no result until it has been sliced.
        let was_exploring = std::mem::replace(&mut self.is_exploring, true);
        let answer = self.tester.diagnose(&tokens, Layout::Readable, "library").map(|(answer, _)| answer);
        if matches!(answer, Ok(Answer::Interesting)) {
            self.commit(tokens);
        }
        self.is_exploring = was_exploring;
        Ok(answer? == Answer::Interesting)
    }
}

/// Stands for the real `std` until the renaming is done.
const REAL: &str = "ciccada_real_std";

/// What the language itself knows by name cannot be copied, so the copy refers to the original.
fn with_shared_names(headers: &Tree) -> Edit {
    let in_namespace =
        headers.items.iter().filter(|item| headers.parent(item).is_some_and(|outer| outer.kind == ItemKind::Namespace));
    Edit::all(in_namespace.filter_map(|item| {
        let owner = item.name().filter(|_| headers.is_qualified(item)).map(|at| headers.before(at - 1));
        if owner.is_some_and(words::is_known_to_language) {
            return Some(Edit::delete(item.span.clone()));
        }
        let name = item.name().map(|at| headers.text(at)).filter(|name| words::is_known_to_language(name))?;
        Some(Edit::write(item.span.clone(), &format!("using ::{REAL}::{name};")))
    }))
}

fn renamed(token: Token) -> Token {
    match token.text.as_str() {
        REAL => Token { text: "std".into(), ..token },
        name if LIBRARY_NAMESPACES.contains(&name) => Token { text: format!("{PREFIX}{name}").into(), ..token },
        _ => token,
    }
}
