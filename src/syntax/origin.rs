//! Where tokens come from: their lines in the user's files, and their positions in the input of a reduction.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::lexer::lex_with_offsets;
use super::{Language, Token};

/// A line of a file, as the preprocessor names it.
#[derive(Clone, Debug)]
pub struct Line {
    pub file: Arc<str>,
    pub number: u32,
    /// The `#include` through which the file was read.
    pub included_at: Option<Arc<Line>>,
}

impl Line {
    pub fn is(&self, other: &Self) -> bool {
        self.number == other.number && self.file == other.file
    }
}

/// The [origin](Token::origin) of each token of a source. It is no part of what the source says, so sources
/// compare and hash alike whatever their origins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origins(Vec<u32>);

impl Origins {
    pub fn of(tokens: &[Token]) -> Self {
        let has_any = tokens.iter().any(|token| token.origin != 0);
        Self(if has_any { tokens.iter().map(|token| token.origin).collect() } else { Vec::new() })
    }

    /// Does nothing unless the tokens are as many as those that it was made of.
    pub fn restore(&self, tokens: &mut [Token]) {
        if tokens.len() == self.0.len() {
            tokens.iter_mut().zip(&self.0).for_each(|(token, &origin)| token.origin = origin);
        }
    }
}

impl PartialEq for Origins {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origins {}

impl Hash for Origins {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Makes each token its own origin. The first, which names a file, has none.
pub fn as_input(tokens: Vec<Token>) -> Vec<Token> {
    tokens.into_iter().zip(0..).map(|(token, origin)| Token { origin, ..token }).collect()
}

/// Tokens as they were written get the origins of the same tokens on the same lines of the preprocessed `input`.
pub fn with_origins_in(input: &[Token], mut written: Vec<Token>) -> Vec<Token> {
    let place = |token: &Token| token.line.as_ref().map(|line| (line.file.clone(), line.number));
    let own = input.iter().filter(|token| !token.is_included).filter_map(|token| Some((place(token)?, token)));
    let mut lines = own.into_group_map();
    for token in &mut written {
        let line = place(token).and_then(|place| lines.get_mut(&place));
        let same = line.and_then(|line| Some(line.remove(line.iter().position(|other| other.text == token.text)?)));
        token.origin = same.map_or(0, |same| same.origin);
    }
    written
}

/// The tokens of a file that is not preprocessed, each with its line.
pub fn lex_file(name: &str, text: &str, language: Language) -> Vec<Token> {
    let mut counter = LineCounter::new(name);
    let with_line = |(token, offset)| Token { line: Some(counter.line_at(text, offset)), ..token };
    lex_with_offsets(text, language).map(|(token, bytes)| (token, bytes.start)).map(with_line).collect()
}

/// Follows a text from its start to its end. The tokens of one line share their `Line`.
pub(super) struct LineCounter {
    line: Arc<Line>,
    offset: usize,
}

impl LineCounter {
    pub fn new(file: &str) -> Self {
        Self { line: Line { file: file.into(), number: 1, included_at: None }.into(), offset: 0 }
    }

    pub fn line_at(&mut self, text: &str, offset: usize) -> Arc<Line> {
        let passed = text.as_bytes()[self.offset.min(offset)..offset].iter().filter(|&&byte| byte == b'\n').count();
        if passed > 0 {
            let line = Arc::make_mut(&mut self.line);
            line.number = line.number.saturating_add(passed as u32);
        }
        self.offset = offset;
        self.line.clone()
    }

    /// Says which line starts at `offset`.
    pub fn go_on_with(&mut self, line: Line, offset: usize) {
        *self = Self { line: line.into(), offset };
    }
}
