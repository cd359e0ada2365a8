//! The rules that fit a hole. The same question comes thousands of times in a batch, so answers are kept.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::rule::{Class, Filter, Rule, Symbol};
use crate::process::lru;

const MOST_KEPT: usize = 20_000;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question<'a> {
    pub category: Symbol,
    /// The tags of the type that is asked for.
    pub argument: Option<Vec<Symbol>>,
    /// For a type: its tags.
    pub filter: Option<&'a Filter>,
    pub context: Vec<Symbol>,
    pub allows_invalid: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub rule: &'a Rule,
    pub weight: f32,
}

pub(super) struct Candidates<'a> {
    /// Those that the setup allows, by category.
    pub all: Vec<Vec<Candidate<'a>>>,
    answers: Mutex<LruCache<Question<'a>, Arc<[Candidate<'a>]>>>,
}

impl<'a> Candidates<'a> {
    pub fn new(all: Vec<Vec<Candidate<'a>>>) -> Self {
        Self { all, answers: Mutex::new(lru(MOST_KEPT)) }
    }

    pub fn fitting(&self, question: Question<'a>) -> Arc<[Candidate<'a>]> {
        let answer = |question: &Question| {
            let of_category = self.all[question.category as usize].iter();
            of_category.filter(|candidate| question.is_met_by(candidate.rule)).copied().collect()
        };
        self.answers.lock().get_or_insert_with_key(question, answer).clone()
    }
}

impl Question<'_> {
    fn is_met_by(&self, rule: &Rule) -> bool {
        let takes_type = match (&rule.pattern, &self.argument) {
            (Some((_, filter)), Some(tags)) => filter.admits(tags),
            (pattern, argument) => pattern.is_none() && argument.is_none(),
        };
        takes_type
            && rule.attributes.context.admits(&self.context)
            && self.filter.is_none_or(|filter| filter.admits(&rule.attributes.tags))
            && (self.allows_invalid || rule.attributes.class != Class::Invalid)
    }
}
