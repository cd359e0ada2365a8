//! Makes a confirmed failure ready to be reduced.

use std::hash::{Hash, Hasher};
use std::path::Path;

use anyhow::Result;

use super::{Confirmed, InputOrigin, Lab};
use crate::failure::{Files, Input};
use crate::minimize::{flags, gather, gather_as_written, gather_with_own_headers};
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
}

impl Start {
    pub(super) fn is_from_libraries(&self) -> bool {
        self.tokens.len() > FROM_LIBRARIES
    }

    pub(super) fn case(&self) -> Case {
        self.recipe.case(print_files(&self.tokens, Layout::Readable).into_iter().map(|file| file.source).collect())
    }

    /// The new `main` comes at the end of the file that had the old one, where all is declared. It reads no input.
    fn with_main(&self, main: &str) -> Option<Self> {
        let tree = Tree::new(self.tokens.clone(), Language::Cpp);
        let is_main = |function: &&Item| function.name().is_some_and(|name| tree.text(name) == "main");
        let old = tree.definitions().map(|(function, _)| function).find(is_main)?.span.clone();
        let tokens = &self.tokens;
        let end = (old.end..tokens.len()).find(|&at| tokens[at].kind == TokenKind::FileStart).unwrap_or(tokens.len());
        let tokens = [&tokens[..old.start], &tokens[old.end..end], &lex_cpp(main), &tokens[end..]].concat();
        let program = format!("./{}", self.recipe.steps.last()?.value("-o").unwrap_or("a.out"));
        Some(Self { tokens, recipe: Recipe { run: Some(vec![program]), ..self.recipe.without_run() } })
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
        let mut starts = vec![preprocessed];
        if let Files::Folder(cwd) = input.files {
            let start = |(tokens, recipe)| Start { tokens: with_origins_in(&starts[0].tokens, tokens), recipe };
            // Preprocessing can hide a failure.
            let as_written = start(gather_as_written(input.recipe, cwd, failure)?);
            // It also fixes the value of each macro, and gives text for the host or for the device, but not for both.
            let is_program = failure.rules().last_stage.is_none();
            if is_program && (failure.comparison.is_some() || self.works_without_a_macro(input.recipe, cwd)?) {
                let whole = start(gather_with_own_headers(input.recipe, cwd, failure)?);
                let main = failure.model().simpler_main(self.compiler(), input, failure)?;
                let simpler =
                    main.and_then(|main| whole.with_main(&main)).map(|start| self.without_spare_includes(start));
                starts.splice(0..0, simpler.transpose()?.into_iter().chain([whole]));
            }
            starts.push(as_written);
        }
        Ok(Prepared { confirmed, origin, starts, fingerprint: hasher.finish(), original_tokens })
    }

    /// A library that only the old `main` needed would make every test slow.
    fn without_spare_includes(self, mut start: Start) -> Result<Start> {
        let mut recipe = start.recipe.without_run().map(|step| step.with_mode("-cuda"));
        recipe.steps.retain(|step| step.sources().next().is_some());
        for at in (0..start.tokens.len()).rev() {
            if start.tokens[at].text.starts_with("#include") {
                let mut fewer = start.clone();
                fewer.tokens.remove(at);
                if self.driver().compile(&fewer.case().with_recipe(recipe.clone()))?.verdict == Verdict::Pass {
                    start = fewer;
                }
            }
        }
        Ok(start)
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
