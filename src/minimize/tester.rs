//! Asks the oracle about lists of tokens, and gives its answers in terms of them.

use std::hash::Hash;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::reducer::{files_of, sources_of};
use super::{Answer, Observer, Oracle, Progress};
use crate::syntax::{Language, Layout, Printed, Source, Span, Token, TokenKind, Xref, pieces, spell, words};
use crate::verdict::Diagnostic;

/// An error of the compiler's, with tokens in place of lines.
#[derive(Debug)]
pub(super) struct Complaint {
    pub line: Span,
    pub message: String,
    /// The lines that asked for the templates being instantiated, innermost first.
    pub context: Vec<Span>,
}

impl Complaint {
    fn quotations(&self) -> impl Iterator<Item = &str> {
        self.message.split(['"', '\'', '‘', '’']).skip(1).step_by(2)
    }

    /// The words that the message quotes.
    pub fn quoted_words(&self) -> impl Iterator<Item = &str> {
        let words = self.quotations().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        words.filter(|word| !word.is_empty()).chain(self.message.contains("operator").then_some("operator"))
    }

    /// The names that the message is about, without their scopes and arguments.
    pub fn subjects(&self) -> Vec<&str> {
        let mut subjects = Vec::new();
        for text in self.quotations() {
            let (mut depth, mut name) = (0, None);
            for (kind, piece) in pieces(text, Language::Cpp).take_while(|(_, piece)| *piece != "[") {
                depth += i32::from(matches!(piece, "<" | "(")) - i32::from(matches!(piece, ">" | ")"));
                name = Some(piece)
                    .filter(|_| depth == 0 && kind == TokenKind::Word && !words::is_qualifier(piece))
                    .or(name);
            }
            subjects.extend(name);
        }
        subjects.drain(..usize::from(self.message.contains("has no member") && subjects.len() > 1));
        subjects
            .into_iter()
            .chain(self.message.split(' ').next().filter(|_| self.message.ends_with("is not a template")))
            .collect()
    }
}

/// Never tests one text twice.
pub(super) struct Tester<'a> {
    pub oracle: &'a dyn Oracle,
    pub observer: &'a dyn Observer,
    answers: Mutex<FxHashMap<u128, Answer>>,
    calls: AtomicU64,
    best_tokens: AtomicUsize,
}

impl<'a> Tester<'a> {
    pub fn new(oracle: &'a dyn Oracle, observer: &'a dyn Observer) -> Self {
        let (answers, calls, best_tokens) = Default::default();
        Self { oracle, observer, answers, calls, best_tokens }
    }

    pub fn test(&self, tokens: &[Token], pass: &str) -> Result<Answer> {
        let sources = sources_of(tokens);
        let key = key_of(&sources);
        if let Some(&known) = self.answers.lock().get(&key) {
            return Ok(known);
        }
        let started = self.count(pass);
        let answer = self.oracle.test(&sources)?;
        tracing::debug!("{pass}: {} tokens are {answer:?} after {:.0?}", tokens.len(), started.elapsed());
        self.answers.lock().insert(key, answer);
        Ok(answer)
    }

    /// As `test`, but slower for tokens that are rejected, since it finds all their errors.
    pub fn diagnose(&self, tokens: &[Token], layout: Layout, pass: &str) -> Result<(Answer, Vec<Complaint>)> {
        let listing = Listing::new(tokens, layout);
        let sources = listing.sources();
        let key = key_of(&sources);
        if let Some(&known) = self.answers.lock().get(&key).filter(|known| **known != Answer::Rejected) {
            return Ok((known, Vec::new()));
        }
        let started = self.count(pass);
        let (answer, errors) = self.oracle.diagnose(&sources)?;
        let complaints = listing.complaints(errors);
        tracing::debug!(
            "{pass}: {} tokens are {answer:?} after {:.0?}{}",
            tokens.len(),
            started.elapsed(),
            complaints.first().map_or_else(String::new, |first| {
                format!(
                    "; {} errors: {:.200} in `{:.200}`",
                    complaints.len(),
                    first.message,
                    spell(&tokens[first.line.clone()])
                )
            })
        );
        self.answers.lock().insert(key, answer);
        Ok((answer, complaints))
    }

    /// For each source the compiler's records, and the position of the token on each line.
    pub fn cross_reference(&self, tokens: &[Token], pass: &str) -> Result<Vec<(Xref, Vec<usize>)>> {
        let listing = Listing::new(tokens, Layout::TokenPerLine);
        let started = Instant::now();
        let listings = self.oracle.cross_reference(&listing.sources())?;
        tracing::debug!(
            "{pass}: {} tokens have {} records after {:.0?}",
            tokens.len(),
            listings.iter().map(|xref| xref.records.len()).sum::<usize>(),
            started.elapsed()
        );
        Ok(listings.into_iter().zip(listing.files.into_iter().map(|file| file.line_starts)).collect())
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    pub fn note_best(&self, tokens: usize) {
        self.best_tokens.store(tokens, Ordering::Relaxed);
    }

    /// With no answers yet, and the same counts.
    pub fn with_oracle(&self, oracle: &'a dyn Oracle) -> Self {
        let best_tokens = self.best_tokens.load(Ordering::Relaxed).into();
        Self { calls: self.calls().into(), best_tokens, ..Self::new(oracle, self.observer) }
    }

    fn count(&self, pass: &str) -> Instant {
        let tests = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        self.observer.tested(Progress { tokens: self.best_tokens.load(Ordering::Relaxed), tests, pass: pass.into() });
        Instant::now()
    }
}

fn key_of(sources: &[Source]) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    sources.hash(&mut hasher);
    hasher.digest128()
}

/// Printed tokens, whose lines can be turned back into positions.
struct Listing {
    files: Vec<Printed>,
    tokens: usize,
}

impl Listing {
    fn new(tokens: &[Token], layout: Layout) -> Self {
        Self { files: files_of(tokens, layout), tokens: tokens.len() }
    }

    fn sources(&self) -> Vec<Source> {
        self.files.iter().map(|file| file.source.clone()).collect()
    }

    fn complaints(&self, diagnostics: Vec<Diagnostic>) -> Vec<Complaint> {
        let complaint = |error: Diagnostic| {
            let starts = &self.files.iter().find(|file| file.source.name == error.file)?.line_starts;
            let line = |number: usize| {
                let start = *starts.get(number.checked_sub(1)?)?;
                Some(start..starts.get(number).map_or(self.tokens, |&next| next.max(start + 1)))
            };
            let context = error.instantiations.iter().filter_map(|&number| line(number)).collect_vec();
            Some(Complaint { line: line(error.line)?, message: error.message, context })
        };
        diagnostics.into_iter().filter(|found| found.is_error).filter_map(complaint).collect()
    }
}
