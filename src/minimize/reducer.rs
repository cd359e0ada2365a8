//! The best case so far, and the tests that lead to a better one.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::knowledge::Knowledge;
use super::search::Experience;
use super::tester::Tester;
use super::{Answer, Oracle};
use crate::syntax::{Language, Layout, Printed, Source, Token, TokenKind, Tree, check_nesting, lex, print_files};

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

    /// What earlier runs reached from the input with this fingerprint, best first.
    fn earlier_cases(&self, _fingerprint: u64) -> Result<Vec<Vec<Source>>> {
        Ok(Vec::new())
    }

    /// The best of those no longer fails.
    fn discard_earlier_case(&self) {}
}

/// Reduces from the best earlier case that still fails, or else from the input, for which `reduce` gets `None`.
pub fn resuming<T>(
    observer: &dyn Observer,
    fingerprint: u64,
    reduce: impl Fn(Option<&[Source]>) -> Result<T>,
) -> Result<T> {
    for earlier in observer.earlier_cases(fingerprint)? {
        match reduce(Some(&earlier)) {
            Err(error) if error.is::<NotInteresting>() => observer.discard_earlier_case(),
            result => return result,
        }
    }
    reduce(None)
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
        let mut tokens = lex(&source.text, source.language());
        source.origins.restore(&mut tokens);
        [Token::new(&source.name, TokenKind::FileStart)].into_iter().chain(tokens)
    };
    sources.iter().flat_map(file).collect()
}

pub fn sources_of(tokens: &[Token]) -> Vec<Source> {
    files_of(tokens, Layout::Readable).into_iter().map(|file| file.source).collect()
}

/// Files left empty are gone, but for the first.
pub(super) fn files_of(tokens: &[Token], layout: Layout) -> Vec<Printed> {
    let files = print_files(tokens, layout).into_iter().enumerate();
    files.filter(|(index, file)| *index == 0 || !file.source.text.is_empty()).map(|(_, file)| file).collect()
}

pub struct Reducer<'a> {
    pub(super) tester: Arc<Tester<'a>>,
    pub(super) jobs: usize,
    pub(super) language: Language,
    pub(super) tree: Arc<Tree>,
    pub(super) knowledge: Knowledge,
    pub(super) experience: Experience,
    /// The size at which the program was last started afresh, or could not be.
    pub(super) entered_at: usize,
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
        let tester = Tester::new(oracle, observer).into();
        let tree = Tree::new(Vec::new(), language).into();
        let mut reducer = Self {
            tester,
            jobs: jobs.max(1),
            language,
            tree,
            knowledge: Knowledge::default(),
            experience: Experience::default(),
            entered_at: usize::MAX,
            is_exploring: false,
            is_verified: false,
            last_id: 0,
        };
        // Origins lead back to the lines, which would only make each copy of the text slower.
        reducer.set(tokens.into_iter().map(|token| Token { line: None, ..token }).collect());
        Ok(reducer)
    }

    pub fn sources(&self) -> Vec<Source> {
        sources_of(&self.tree.tokens)
    }

    /// The best case, with each token's origin, for another reducer to go on from.
    pub fn into_tokens(self) -> Vec<Token> {
        self.tree.tokens.iter().map(|token| Token { id: 0, ..token.clone() }).collect()
    }

    pub fn oracle_calls(&self) -> u64 {
        self.tester.calls()
    }

    pub fn tokens(&self) -> usize {
        self.tree.tokens.len()
    }

    /// Goes on with an oracle that takes the best case so far too. No answer of the last one is kept.
    pub fn switch_to(&mut self, oracle: &'a dyn Oracle) {
        self.tester = self.tester.with_oracle(oracle).into();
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
            self.tester.note_best(tokens.len().saturating_sub(1));
        }
        self.tree = Tree::new(tokens, self.language).into();
    }
}
