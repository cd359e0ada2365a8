//! Makes a confirmed failure ready to be reduced.

use std::hash::{Hash, Hasher};
use std::path::Path;

use anyhow::Result;

use super::{Confirmed, InputOrigin, Lab};
use crate::failure::{Controls, Files, Input};
use crate::minimize::{flags, gather, gather_as_written};
use crate::nvcc::{Case, Recipe};
use crate::process::parallel_find;
use crate::syntax::{Item, Language, Layout, Token, TokenKind, Tree, lex_cpp, print_files, with_origins_in};
use crate::verdict::Verdict;

/// An input with more tokens is taken to hold library text.
const FROM_LIBRARIES: usize = 5_000;

/// A text to reduce, with its commands.
#[derive(Clone)]
pub struct Start {
    pub tokens: Vec<Token>,
    pub recipe: Recipe,
}

pub struct Prepared {
    pub confirmed: Confirmed,
    pub origin: InputOrigin,
    /// The first that shows the failure is reduced. One of them needs nothing from the user's folders.
    pub starts: Vec<Start>,
    /// Changes with the command and with any file that it reads.
    pub fingerprint: u64,
    /// With all that the input includes.
    pub original_tokens: usize,
}

impl Prepared {
    /// The whole preprocessed text, to which the origins of all tokens refer.
    pub fn input(&self) -> &Start {
        let is_input = |start: &&Start| start.tokens.iter().zip(0..).all(|(token, at)| token.origin == at);
        self.starts.iter().rfind(is_input).unwrap_or(&self.starts[0])
    }

    pub(super) fn is_from_libraries(&self) -> bool {
        self.original_tokens > FROM_LIBRARIES
    }
}

impl Start {
    pub(super) fn case(&self) -> Case {
        self.recipe.case(print_files(&self.tokens, Layout::Readable).into_iter().map(|file| file.source).collect())
    }

    /// The new `main` comes at the end of the file that had the old one, where all is declared.
    fn with_main(&self, main: &str) -> Option<Self> {
        let tree = Tree::new(self.tokens.clone(), Language::Cpp);
        let is_main = |function: &&Item| function.name().is_some_and(|name| tree.text(name) == "main");
        let old = tree.definitions().map(|(function, _)| function).find(is_main)?.span.clone();
        let tokens = &self.tokens;
        let end = (old.end..tokens.len()).find(|&at| tokens[at].kind == TokenKind::FileStart).unwrap_or(tokens.len());
        let tokens = [&tokens[..old.start], &tokens[old.end..end], &lex_cpp(main), &tokens[end..]].concat();
        Some(Self { tokens, recipe: self.recipe.clone() })
    }
}

impl Lab<'_> {
    /// A folder of the user's must stay as it is until the reduction has ended.
    pub fn prepare(self, input: Input, confirmed: Confirmed, origin: InputOrigin) -> Result<Prepared> {
        let (failure, output) = (&confirmed.failure, &confirmed.compiled.output);
        let (tokens, recipe) = input.with_folder(|cwd| gather(self.driver(), input.recipe, cwd, failure, output))?;
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        (&recipe, &failure.id).hash(&mut hasher);
        tokens.iter().for_each(|token| token.text.hash(&mut hasher));
        let original_tokens = tokens.len().saturating_sub(1);

        let preprocessed = Start { tokens, recipe };
        let main = failure.model().simpler_main(self.compiler(), input, failure)?;
        let mut starts = Vec::from_iter(main.and_then(|main| preprocessed.with_main(&main)));
        starts.push(preprocessed);
        // Preprocessing can hide a failure, and would fix the value of a macro that decides it.
        if let Files::Folder(cwd) = input.files {
            let (tokens, recipe) = gather_as_written(input.recipe, cwd, failure)?;
            let tokens = with_origins_in(&starts[starts.len() - 1].tokens, tokens);
            let comes_first =
                failure.rules().controls == Controls::Work && self.works_without_a_macro(input.recipe, cwd)?;
            starts.insert(if comes_first { 0 } else { starts.len() }, Start { tokens, recipe });
        }
        Ok(Prepared { confirmed, origin, starts, fingerprint: hasher.finish(), original_tokens })
    }

    fn works_without_a_macro(self, recipe: &Recipe, cwd: &Path) -> Result<bool> {
        let mut macros = flags::optional(recipe);
        macros.retain(|option| ["-D", "-U"].contains(&option.name.as_str()));
        let found = parallel_find(self.jobs, &macros, |option| {
            let without = flags::without(recipe, std::slice::from_ref(option));
            Ok((self.compiler().compile(Input::in_folder(&without, cwd))?.verdict == Verdict::Pass).then_some(()))
        })?;
        Ok(found.is_some())
    }
}
