//! Reads a rule's template: text, `$variables`, and holes between backticks.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use smol_str::SmolStr;

use super::grammar::Symbols;
use super::rule::{ContextChange, Filter, Hole, Part, Path, Piece, Repeat, Symbol, Text};

const MOST_REPEATS: i64 = 1000;

pub(super) struct TemplateReader<'a> {
    symbols: &'a mut Symbols,
    types: Vec<SmolStr>,
    pieces: Vec<Piece>,
    open_blocks: usize,
}

impl<'a> TemplateReader<'a> {
    /// `bound` is the type variable of the rule's pattern.
    pub fn read(template: &str, bound: Option<SmolStr>, symbols: &'a mut Symbols) -> Result<Vec<Piece>> {
        ensure!(
            template.matches('`').count().is_multiple_of(2),
            "a hole is not closed: the template has an odd number of backticks"
        );
        let mut reader = Self { symbols, types: bound.into_iter().collect(), pieces: Vec::new(), open_blocks: 0 };
        for (index, part) in template.split('`').enumerate() {
            let piece = match index % 2 {
                0 if part.is_empty() => continue,
                0 => Piece::Text(reader.text(part)?),
                _ => reader.piece(part).with_context(|| format!("in `{part}`"))?,
            };
            reader.pieces.push(piece);
        }
        ensure!(reader.open_blocks == 0, "`top` or `other-unit` lacks its `end`");
        Ok(reader.pieces)
    }

    fn piece(&mut self, hole: &str) -> Result<Piece> {
        static BINDING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?s)(?:([A-Z]\w*)|\$([a-z]\w*))=(.*)").expect("a valid pattern"));
        if let Some(binding) = BINDING.captures(hole) {
            let type_variable = binding.get(1).map(|name| SmolStr::from(name.as_str()));
            let source = match binding[3].strip_prefix(':').filter(|_| type_variable.is_some()) {
                Some(filter) => Hole::Type(self.symbols.filter(filter)?),
                None => self.hole(&binding[3])?,
            };
            self.types.extend(type_variable.clone());
            return Ok(Piece::Hole(type_variable.or_else(|| Some(binding[2].into())), source));
        }
        let words: Vec<&str> = hole.splitn(4, ' ').collect();
        Ok(match words[..] {
            ["top"] | ["other-unit"] => {
                self.open_blocks += 1;
                if hole == "top" { Piece::Top } else { Piece::OtherUnit }
            }
            ["end"] => {
                self.open_blocks = self.open_blocks.checked_sub(1).context("nothing is open")?;
                Piece::End
            }
            ["offer", categories, of_type, text] => {
                let of_type = (of_type != "-").then(|| self.type_argument(of_type)).transpose()?;
                Piece::Offer { categories: self.categories(categories)?, of_type, text: self.text(text)? }
            }
            ["offer", ..] => bail!("an offer reads `offer CATEGORIES TYPE TEXT`, with - for no type"),
            ["hide", categories] => Piece::Hide(self.categories(categories)?),
            ["spell", of_type, text] => Piece::Spell(self.path(of_type)?, self.text(text)?),
            _ if hole.starts_with(['+', '-']) && range(hole).is_none() => {
                Piece::Context(self.context(hole.split(' '))?)
            }
            _ => Piece::Hole(None, self.hole(hole)?),
        })
    }

    fn hole(&mut self, hole: &str) -> Result<Hole> {
        if let Some(choices) = hole.strip_prefix('?') {
            let escaped = choices.replace("\\|", "\0");
            return escaped
                .split('|')
                .map(|choice| self.text(&choice.replace('\0', "|")))
                .collect::<Result<_>>()
                .map(Hole::Choice);
        }
        if let Some(range) = range(hole) {
            ensure!(!range.is_empty(), "the range is empty");
            return Ok(Hole::Number(range));
        }
        if let Some(filter) = hole.strip_prefix("type:").or((hole == "type").then_some("")) {
            return Ok(Hole::Type(self.symbols.filter(filter)?));
        }
        let (call, repeat) = hole.split_once(" *").map_or((hole, "1..1"), |(call, repeat)| (call, repeat));
        let (count, separator) = repeat.split_once(' ').unwrap_or((repeat, " "));
        let count_in = count.strip_prefix('$').map(|variable| self.path(variable)).transpose()?;
        let count =
            if count_in.is_some() { Some(1..=1) } else { range(count).or_else(|| range(&format!("{count}..{count}"))) };
        let count = count.filter(|count| !count.is_empty() && *count.start() >= 0 && *count.end() <= MOST_REPEATS);
        let count = count.with_context(|| format!("a repeat reads *2, *1..3 or *$n, up to {MOST_REPEATS}"))?;
        let mut words = call.split(' ').peekable();
        let category = self.symbols.intern(words.next().unwrap_or_default())?;
        let argument =
            words.next_if(|word| !word.starts_with(['+', '-'])).map(|word| self.type_argument(word)).transpose()?;
        let repeat = Repeat { count, count_in, separator: separator.replace("\\n", "\n") };
        Ok(Hole::Expand { category, argument, context: self.context(words)?, repeat })
    }

    /// A variable, or tags: then a type with them is chosen first, under a name of its own.
    fn type_argument(&mut self, word: &str) -> Result<Path> {
        if word.starts_with(char::is_uppercase) {
            return self.path(word);
        }
        let variable = SmolStr::from(format!("#{}", self.pieces.len()));
        let filter: Filter = self.symbols.filter(word.trim_start_matches(':'))?;
        self.pieces.push(Piece::Hole(Some(variable.clone()), Hole::Type(filter)));
        Ok(vec![variable])
    }

    fn categories(&mut self, list: &str) -> Result<Vec<Symbol>> {
        list.split(',').map(|name| self.symbols.intern(name)).collect()
    }

    fn context<'w>(&mut self, words: impl Iterator<Item = &'w str>) -> Result<ContextChange> {
        words
            .map(|word| {
                let tag =
                    word.strip_prefix(['+', '-']).with_context(|| format!("expected +tag or -tag, found `{word}`"))?;
                Ok((self.symbols.intern(tag)?, word.starts_with('+')))
            })
            .collect()
    }

    fn path(&self, text: &str) -> Result<Path> {
        let path: Path = text.split('.').map(SmolStr::from).collect();
        ensure!(
            !text.starts_with(char::is_uppercase) || self.types.contains(&path[0]),
            "the type variable {} is not bound yet",
            path[0]
        );
        Ok(path)
    }

    fn text(&self, text: &str) -> Result<Text> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$(?:\$|\{([\w.]+)\}|((?:[A-Z]\w*\.)*[A-Za-z]\w*))").expect("a valid pattern")
        });
        let mut parts = Vec::new();
        let mut done = 0;
        for found in VARIABLE.captures_iter(text) {
            parts.push(Part::Literal(text[done..found.get_match().start()].into()));
            done = found.get_match().end();
            parts.push(match found.get(1).or(found.get(2)) {
                Some(name) => Part::Variable(self.path(name.as_str())?),
                None => Part::Literal("$".into()),
            });
        }
        parts.push(Part::Literal(text[done..].into()));
        Ok(parts)
    }
}

fn range(text: &str) -> Option<RangeInclusive<i64>> {
    let (low, high) = text.split_once("..")?;
    Some(low.parse().ok()?..=high.parse().ok()?)
}
