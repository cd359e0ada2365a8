//! The best case so far, and the tests that lead to a better one.

use std::fmt;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Answer, Oracle};
use crate::compile::Diagnostic;
use crate::syntax::{Language, Layout, Source, Token, TokenKind, Tree, check_nesting, lex, print_files};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Progress {
    pub tokens: usize,
    pub tests: u64,
    pub pass: String,
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} tokens after {} tests; trying {}", self.tokens, self.tests, self.pass)
    }
}

pub trait Observer: Sync {
    fn tested(&self, _progress: Progress) {}
    fn improved(&self, _sources: &[Source]) {}
}

pub struct Silent;

impl Observer for Silent {}

/// The oracle does not take the unchanged input.
#[derive(Debug)]
pub struct NotInteresting;

impl fmt::Display for NotInteresting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the unchanged input does not fail")
    }
}

impl std::error::Error for NotInteresting {}

/// All the sources as one list, each behind a token that names it.
pub fn tokens_of(sources: &[Source]) -> Vec<Token> {
    let file = |source: &Source| {
        [Token::new(&source.name, TokenKind::FileStart)].into_iter().chain(lex(&source.text, source.language()))
    };
    sources.iter().flat_map(file).collect()
}

/// Files left empty are gone, but for the first.
pub(super) fn sources_of(tokens: &[Token]) -> Vec<Source> {
    let files = print_files(tokens, Layout::Readable).into_iter().map(|printed| printed.source);
    files
        .enumerate()
        .filter(|(index, source)| *index == 0 || !source.text.is_empty())
        .map(|(_, source)| source)
        .collect()
}

fn key_of(sources: &[Source]) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    sources.hash(&mut hasher);
    hasher.digest128()
}

/// Asks the oracle, never twice about one text.
pub(super) struct Tester<'a> {
    oracle: &'a dyn Oracle,
    observer: &'a dyn Observer,
    answers: Mutex<FxHashMap<u128, Answer>>,
    last_explained: Mutex<Option<(u128, Vec<Diagnostic>)>>,
    calls: AtomicU64,
    best_tokens: AtomicU64,
}

impl Tester<'_> {
    pub fn test(&self, tokens: &[Token], pass: &str) -> Result<Answer> {
        let sources = sources_of(tokens);
        let key = key_of(&sources);
        if let Some(&known) = self.answers.lock().get(&key) {
            return Ok(known);
        }
        self.count(pass);
        let answer = self.oracle.test(&sources)?;
        tracing::debug!("{pass}: {} tokens are {answer:?}", tokens.len());
        self.answers.lock().insert(key, answer);
        Ok(answer)
    }

    /// The diagnostics for `tokens`, with every line turned into a token's position.
    pub fn explain(&self, tokens: &[Token], pass: &str) -> Result<Vec<Diagnostic>> {
        let printed = print_files(tokens, Layout::TokenPerLine);
        let sources: Vec<Source> = printed.iter().map(|file| file.source.clone()).collect();
        let key = key_of(&sources);
        if let Some((_, known)) = self.last_explained.lock().as_ref().filter(|(last, _)| *last == key) {
            return Ok(known.clone());
        }
        self.count(pass);
        let place = |mut diagnostic: Diagnostic| {
            let file = printed.iter().find(|file| file.source.name == diagnostic.file)?;
            let position = |line: usize| file.line_starts.get(line.wrapping_sub(1)).copied();
            diagnostic.line = position(diagnostic.line)?;
            diagnostic.instantiations.iter_mut().for_each(|(_, line)| *line = position(*line).unwrap_or(0));
            Some(diagnostic)
        };
        let placed: Vec<Diagnostic> = self.oracle.explain(&sources)?.into_iter().filter_map(place).collect();
        tracing::debug!(
            "{pass}: {} tokens, first error: {:?}",
            tokens.len(),
            placed.iter().find(|found| found.is_error).map(|found| {
                let near = &tokens[found.line.saturating_sub(20)..tokens.len().min(found.line + 10)];
                format!("{} in `{}`", found.message, crate::syntax::spell(near))
            })
        );
        *self.last_explained.lock() = Some((key, placed.clone()));
        Ok(placed)
    }

    fn count(&self, pass: &str) {
        let tests = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        self.observer.tested(Progress {
            tokens: self.best_tokens.load(Ordering::Relaxed) as usize,
            tests,
            pass: pass.into(),
        });
    }
}

pub struct Reducer<'a> {
    pub(super) tester: std::sync::Arc<Tester<'a>>,
    pub(super) jobs: usize,
    pub(super) language: Language,
    pub(super) tree: Tree,
    /// Ids of the tokens of declarations that the failure needs though nothing refers to them.
    pub(super) pinned: FxHashSet<u32>,
    /// A detour is under way, whose steps may be worse than the best so far.
    pub(super) is_exploring: bool,
    is_verified: bool,
    last_id: u32,
}

impl<'a> Reducer<'a> {
    /// `tokens` as `tokens_of` gives them.
    pub fn new(tokens: Vec<Token>, oracle: &'a dyn Oracle, observer: &'a dyn Observer, jobs: usize) -> Result<Self> {
        let language = tokens.first().map_or(Language::Text, |first| Language::of(&first.text));
        if language != Language::Text {
            check_nesting(&tokens)?;
        }
        let (answers, last_explained, calls, best_tokens) = Default::default();
        let tester = Tester { oracle, observer, answers, last_explained, calls, best_tokens }.into();
        let tree = Tree::new(Vec::new(), language);
        let mut reducer = Self {
            tester,
            jobs: jobs.max(1),
            language,
            tree,
            pinned: FxHashSet::default(),
            is_exploring: false,
            is_verified: false,
            last_id: 0,
        };
        reducer.set(tokens);
        Ok(reducer)
    }

    pub fn sources(&self) -> Vec<Source> {
        sources_of(&self.tree.tokens)
    }

    /// The best case, with each token's origin, for another reducer to go on from.
    pub fn into_tokens(self) -> Vec<Token> {
        self.tree.tokens.into_iter().map(|token| Token { id: 0, ..token }).collect()
    }

    pub fn oracle_calls(&self) -> u64 {
        self.tester.calls.load(Ordering::Relaxed)
    }

    pub(super) fn has_libraries(&self) -> bool {
        self.tree.tokens.iter().any(|token| token.library)
    }

    pub(super) fn is_cpp(&self) -> bool {
        self.language == Language::Cpp
    }

    /// The first test of a large input is slow, so it is made only if nothing smaller has passed yet.
    pub(super) fn check_interesting(&mut self) -> Result<()> {
        ensure!(
            self.is_verified || self.tester.test(&self.tree.tokens, "check")? == Answer::Interesting,
            NotInteresting
        );
        self.is_verified = true;
        Ok(())
    }

    /// Takes `tokens` as the new best if they are interesting.
    pub(super) fn attempt(&mut self, tokens: Vec<Token>, pass: &str) -> Result<bool> {
        let is_interesting = self.tester.test(&tokens, pass)? == Answer::Interesting;
        if is_interesting {
            self.commit(tokens);
        }
        Ok(is_interesting)
    }

    pub(super) fn commit(&mut self, tokens: Vec<Token>) {
        self.set(tokens);
        self.is_verified = true;
        if !self.is_exploring {
            self.tester.observer.improved(&self.sources());
        }
    }

    pub(super) fn set(&mut self, mut tokens: Vec<Token>) {
        for token in tokens.iter_mut().filter(|token| token.id == 0) {
            self.last_id += 1;
            token.id = self.last_id;
        }
        if !self.is_exploring {
            self.tester.best_tokens.store(tokens.len().saturating_sub(1) as u64, Ordering::Relaxed);
        }
        self.tree = Tree::new(tokens, self.language);
    }
}
