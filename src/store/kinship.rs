//! Tells from two reduced cases that they are one bug, where their signatures differ.
//!
//! Every token of a reduced case is needed for its failure. So if one case is the other without a
//! few tokens in a row, names aside, the longer holds the whole trigger of the shorter.

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Table, Transaction};
use crate::compile::Kind;
use crate::syntax::{Token, lex};
use crate::triage::Analysis;

const MOST_LEFT_OUT: usize = 3;
/// The minimizer gives the user's names no more letters than this.
const LONGEST_RENAMED: usize = 2;

/// Keyed by stage, kind, length and id.
const SHAPES: Table<Shape> = Table::new("shape");

#[derive(Serialize, Deserialize)]
struct Shape {
    id: String,
    tokens: Vec<u32>,
}

impl Transaction<'_> {
    /// Notes a reduced case, and gives the findings whose cases are its kin.
    pub(super) fn kin_of(&mut self, id: &str, analysis: &Analysis) -> Result<Vec<String>> {
        let failure = &analysis.failure;
        // A wrong-code program is mostly harness, and its id already stands for its reduced form.
        if !analysis.is_minimized || failure.kind == Kind::WrongCode {
            return Ok(Vec::new());
        }
        let tokens = analysis.case.sources.iter().flat_map(|source| lex(&source.text, source.language()));
        let own = Shape { id: id.into(), tokens: tokens.map(|token| nameless(&token)).collect() };
        let (length, group) =
            (own.tokens.len(), |length: usize| format!("{}/{}/{length}/", failure.stage, failure.kind));
        let mut kin = Vec::new();
        for near in length.saturating_sub(MOST_LEFT_OUT)..=length + MOST_LEFT_OUT {
            let shapes = self.store.all_under(&SHAPES, &group(near))?;
            kin.extend(shapes.into_iter().filter(|other| are_kin(&own.tokens, &other.tokens)).map(|other| other.id));
        }
        self.put(&SHAPES, &(group(length) + id), &own)?;
        Ok(kin.into_iter().filter(|other| other != id).collect_vec())
    }
}

fn nameless(token: &Token) -> u32 {
    let is_name = token.is_identifier() && token.text.len() <= LONGEST_RENAMED;
    if is_name { 0 } else { xxhash_rust::xxh3::xxh3_64(token.text.as_bytes()) as u32 }
}

fn are_kin(one: &[u32], other: &[u32]) -> bool {
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let end = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
    start + end >= one.len().min(other.len()) && one.len().abs_diff(other.len()) <= MOST_LEFT_OUT
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::lex_cpp;

    #[test]
    fn a_case_is_kin_to_itself_renamed_or_with_a_short_run_left_out() {
        let shape = |text: &str| lex_cpp(text).iter().map(nameless).collect_vec();
        let kin = |other: &str| are_kin(&shape("struct A { virtual int f(long a); };"), &shape(other));
        assert!(kin("struct B { virtual int g(long b); };") && kin("struct A { virtual int f(); };"));
        assert!(!kin("struct A { virtual int f(char a); };") && !kin("struct A { int f(); };") && !kin("struct A {};"));
    }
}
