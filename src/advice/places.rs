//! The lines of the user's files that the reduced case is made of.

use std::path::PathBuf;

use itertools::Itertools;

use super::Advisor;
use super::input::Input;
use crate::nvcc::read_text;
use crate::syntax::{ItemKind, Line, Token, TokenKind, words};

const MOST_PLACES: usize = 6;
/// A line is named if it weighs this share of the heaviest.
const LEAST_SHARE: f64 = 0.3;

#[derive(Clone, Debug)]
pub struct Place {
    /// Absolute.
    pub file: PathBuf,
    pub line: u32,
    /// The function or class that it is in.
    pub owner: Option<String>,
    /// The line as the file has it.
    pub text: Option<String>,
}

impl Advisor<'_> {
    /// The likeliest first.
    pub fn places(&self) -> Vec<Place> {
        self.input.telling_tokens().into_iter().filter_map(|at| self.place_of(at)).collect()
    }

    pub(super) fn place_of(&self, at: usize) -> Option<Place> {
        let owner = self.input.owner(at).map(|item| self.input.full_name(item));
        Some(Place { owner, ..self.place_at(self.input.line(at)?) })
    }

    pub(super) fn place_at(&self, line: &Line) -> Place {
        let file = self.path_of(line);
        let text = read_text(&file)
            .ok()
            .and_then(|text| Some(text.lines().nth((line.number as usize).checked_sub(1)?)?.trim().to_owned()));
        Place { file, line: line.number, owner: None, text }
    }

    pub(super) fn path_of(&self, line: &Line) -> PathBuf {
        let path = self.cwd.join(&*line.file);
        path.canonicalize().unwrap_or(path)
    }
}

impl Input {
    /// The most telling token of each line that matters. First comes the line that the compiler names, if it does.
    pub(super) fn telling_tokens(&self) -> Vec<usize> {
        let weighed = self.survivors.iter().map(|(&at, now)| (at, self.weight(at, now)));
        let by_line = weighed.into_group_map_by(|&(at, _)| self.line(at).map(|line| (&line.file, line.number)));
        let line = |tokens: Vec<(usize, f64)>| {
            let (at, _) = *tokens.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some((at, tokens.iter().map(|(_, weight)| weight).sum::<f64>()))
        };
        let lines = by_line.into_values().filter_map(line).collect_vec();
        let least = LEAST_SHARE * lines.iter().map(|(_, weight)| *weight).fold(0.0, f64::max);
        let is_blamed = |at: usize| self.tree.tokens[at].is_blamed;
        let telling = lines.into_iter().filter(|&(at, weight)| weight >= least || is_blamed(at));
        let ranked =
            telling.sorted_by(|a, b| is_blamed(b.0).cmp(&is_blamed(a.0)).then(b.1.total_cmp(&a.1)).then(a.0.cmp(&b.0)));
        ranked.map(|(at, _)| at).take(MOST_PLACES).collect()
    }

    /// How much it says that this token could not be removed. Any case has braces, a function and some names.
    fn weight(&self, at: usize, now: &Token) -> f64 {
        const COMMONPLACE: [&str; 13] = [
            "struct",
            "class",
            "namespace",
            "template",
            "typename",
            "return",
            "if",
            "void",
            "int",
            "auto",
            "__device__",
            "__host__",
            "__global__",
        ];
        let was = &self.tree.tokens[at];
        let own = match was.kind {
            TokenKind::Punctuation if matches!(&*was.text, "(" | ")" | "{" | "}" | ";" | "," | "<" | ">") => 0.1,
            TokenKind::Punctuation | TokenKind::Number => 0.7,
            TokenKind::Word if COMMONPLACE.contains(&&*was.text) => 0.3,
            TokenKind::Word if words::is_builtin_type(&was.text) => 1.0,
            TokenKind::Word if !was.is_identifier() => 2.0,
            // A name that could be replaced means nothing to the compiler.
            TokenKind::Word if was.text != now.text || was.text.len() == 1 => 0.3,
            TokenKind::Word if was.text.starts_with("__") => 8.0,
            _ => 4.0,
        };
        let is_in_body = self
            .owner(at)
            .is_some_and(|owner| owner.kind == ItemKind::Function && owner.body.is_some_and(|body| at > body));
        if is_in_body { 2.0 * own } else { own }
    }
}
