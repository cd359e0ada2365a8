//! The rules of all grammar files, checked as a whole.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::engine::MAX_DEPTH;
use super::rule::{Filter, Hole, Piece, Rule, RuleKey, Symbol};
use super::setup::BUILT_IN_CONTEXTS;
use crate::nvcc::read_text;
use crate::syntax::Source;

const NESTING_SIZE: u32 = 1;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/grammars");

#[derive(Default)]
pub struct Grammar {
    pub rules: Vec<Rule>,
    /// Changes with any byte of any file.
    pub fingerprint: u64,
    pub(super) sections: Vec<Section>,
    pub(super) symbols: Symbols,
    /// A type built from one with such a tag has it too.
    pub(super) spreading: Vec<Symbol>,
    by_key: FxHashMap<RuleKey, usize>,
}

/// Rules that are switched on and off together.
pub(super) struct Section {
    pub name: SmolStr,
    /// Always on.
    pub is_core: bool,
}

#[derive(Default)]
pub(super) struct Symbols {
    names: Vec<SmolStr>,
    numbers: FxHashMap<SmolStr, Symbol>,
}

impl Symbols {
    pub fn intern(&mut self, name: &str) -> Result<Symbol> {
        let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(is_name, "`{name}` is not the name of a category or tag");
        if let Some(symbol) = self.get(name) {
            return Ok(symbol);
        }
        let symbol = Symbol::try_from(self.names.len()).context("more than 65,536 categories and tags")?;
        self.names.push(name.into());
        self.numbers.insert(name.into(), symbol);
        Ok(symbol)
    }

    pub fn get(&self, name: &str) -> Option<Symbol> {
        self.numbers.get(name).copied()
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn filter(&mut self, text: &str) -> Result<Filter> {
        let mut term = |term: &str| {
            term.split('|').map(|tag| Ok((self.intern(tag.trim_start_matches('!'))?, !tag.starts_with('!')))).collect()
        };
        text.split_terminator(',').map(&mut term).collect::<Result<_>>().map(Filter)
    }
}

/// The files with this extension that are built in, then those in the user's folders.
/// A user's file replaces the built-in one of its name.
pub(super) fn files(built_in: &Dir, folders: &[PathBuf], extension: &str) -> Result<Vec<Source>> {
    let wanted = |path: &std::path::Path| path.extension().is_some_and(|found| found == extension);
    let embedded = built_in.files().filter(|file| wanted(file.path()));
    let mut files: Vec<Source> = embedded
        .map(|file| Source::new(file.path().to_string_lossy(), String::from_utf8_lossy(file.contents())))
        .collect();
    files.sort_by(|a, b| a.name.cmp(&b.name));
    for folder in folders {
        let mut found = 0;
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
            if wanted(entry.path()) {
                found += 1;
                files.retain(|file| entry.file_name() != file.name.as_str());
                files.push(Source::new(entry.path().to_string_lossy(), read_text(entry.path())?));
            }
        }
        ensure!(found > 0, "{} holds no .{extension} file", folder.display());
    }
    Ok(files)
}

impl Grammar {
    /// The built-in grammar, and the `.rules` files in these folders.
    pub fn load(folders: &[PathBuf]) -> Result<Self> {
        Self::from_files(&files(&BUILT_IN, folders, "rules")?)
    }

    pub fn from_files(files: &[Source]) -> Result<Self> {
        let mut grammar = Self::default();
        for file in files {
            grammar.read_file(&file.name, &file.text)?;
            grammar.fingerprint = file
                .text
                .lines()
                .fold(grammar.fingerprint, |hash, line| xxhash_rust::xxh3::xxh3_64_with_seed(line.as_bytes(), hash));
        }
        for (index, rule) in grammar.rules.iter().enumerate() {
            if let Some(first) = grammar.by_key.insert(rule.key, index).map(|first| &grammar.rules[first]) {
                bail!(
                    "{}:{}: the name {} is taken, by the rule at {}:{}",
                    rule.file,
                    rule.line,
                    rule.name,
                    first.file,
                    first.line
                );
            }
        }
        grammar.check_names()?;
        grammar.measure_rules()?;
        Ok(grammar)
    }

    pub fn rule(&self, key: RuleKey) -> Option<&Rule> {
        self.by_key.get(&key).map(|&index| &self.rules[index])
    }

    pub fn section_of(&self, rule: &Rule) -> &str {
        &self.sections[rule.section].name
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.rules.iter().flat_map(|rule| &rule.pieces)
    }

    fn offered(&self) -> impl Iterator<Item = Symbol> {
        self.pieces()
            .flat_map(|piece| if let Piece::Offer { categories, .. } = piece { categories.as_slice() } else { &[] })
            .copied()
    }

    fn check_names(&self) -> Result<()> {
        let categories: FxHashSet<Symbol> = self.rules.iter().map(|rule| rule.category).chain(self.offered()).collect();
        let tags: FxHashSet<Symbol> = self.rules.iter().flat_map(|rule| rule.attributes.tags.iter().copied()).collect();
        let changes = self.pieces().flat_map(|piece| match piece {
            Piece::Context(change) | Piece::Hole(_, Hole::Expand { context: change, .. }) => change.as_slice(),
            _ => &[],
        });
        let contexts: FxHashSet<Symbol> = changes
            .map(|change| change.0)
            .chain(BUILT_IN_CONTEXTS.iter().filter_map(|name| self.symbols.get(name)))
            .collect();
        for rule in &self.rules {
            let check = |symbol: Symbol, known: &FxHashSet<Symbol>, what: &str| {
                ensure!(
                    known.contains(&symbol),
                    "{}:{}: no rule {what} `{}`",
                    rule.file,
                    rule.line,
                    self.symbols.names[symbol as usize]
                );
                Ok(())
            };
            let check_filter = |filter: &Filter, known, what| {
                filter.0.iter().flatten().try_for_each(|(tag, _)| check(*tag, known, what))
            };
            check_filter(&rule.attributes.context, &contexts, "sets the context")?;
            rule.pattern.iter().try_for_each(|(_, filter)| check_filter(filter, &tags, "makes a type tagged"))?;
            for piece in &rule.pieces {
                match piece {
                    Piece::Hole(_, Hole::Expand { category, .. }) => {
                        check(*category, &categories, "makes or offers the category")?
                    }
                    Piece::Hole(_, Hole::Type(filter)) => check_filter(filter, &tags, "makes a type tagged")?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Finds each rule's least size, and with it the rules that can never end.
    fn measure_rules(&mut self) -> Result<()> {
        let mut least = vec![u32::MAX; self.symbols.count()];
        // Choosing among fixed texts, such as literals, adds nothing to the size.
        let expands =
            |rule: &&Rule| rule.pieces.iter().any(|piece| matches!(piece, Piece::Hole(_, Hole::Expand { .. })));
        let branching: FxHashSet<Symbol> = self.rules.iter().filter(expands).map(|rule| rule.category).collect();
        // Each round reaches one level deeper.
        for _ in 0..MAX_DEPTH {
            let (mut changed, below) = (false, least.clone());
            for rule in &mut self.rules {
                let size = rule.pieces.iter().fold(1u32, |size, piece| match piece {
                    Piece::Hole(_, Hole::Expand { category, repeat, .. }) if branching.contains(category) => {
                        // A statement around a statement must never be among the smallest, or nesting would not end.
                        let nesting = if *category == rule.category { NESTING_SIZE } else { 0 };
                        size.saturating_add(if *repeat.count.start() > 0 { below[*category as usize] } else { 0 })
                            .saturating_add(nesting)
                    }
                    _ => size,
                });
                changed |= size < rule.size;
                rule.size = size;
                least[rule.category as usize] = least[rule.category as usize].min(size);
            }
            if !changed {
                break;
            }
        }
        match self.rules.iter().find(|rule| rule.size == u32::MAX) {
            Some(rule) => {
                bail!(
                    "{}:{}: {} never ends: each way to expand it recurses, or nests more than {MAX_DEPTH} deep",
                    rule.file,
                    rule.line,
                    rule.name
                )
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_must_nest_too_deep_is_refused() {
        let chain = |depth: usize| {
            let links: String = (0..depth).map(|level| format!("c{level} r => (`c{}`)\n", level + 1)).collect();
            Grammar::from_files(&[Source::new("my.rules", format!("{links}c{depth} r => x"))])
        };
        assert!(chain(MAX_DEPTH).is_ok());
        assert!(chain(5_000).err().unwrap().to_string().starts_with("my.rules:1: c0.r never ends"));
    }

    #[test]
    fn a_broken_file_is_reported_with_file_line_and_cause() {
        for (rule, cause) in [
            ("a b => `missing`", "no rule makes or offers the category `missing`"),
            ("a b => `a", "odd number of backticks"),
            ("a b => $T", "type variable T is not bound"),
            ("a b => `type:wide`", "no rule makes a type tagged `wide`"),
            ("a b arch=ampere => x", "not an architecture"),
            ("a b heavy => x", "`heavy` is not an attribute"),
            ("a b => `top` x", "lacks its `end`"),
            ("a b => (`a`)", "never ends"),
            ("a b => “x”", "typographic"),
            ("a b", "expected `CATEGORY NAME"),
        ] {
            let error =
                Grammar::from_files(&[Source::new("my.rules", format!("# comment\r\n\r\n{rule}\r\n"))]).err().unwrap();
            let message = format!("{error:#}");
            assert!(message.starts_with("my.rules:3: ") && message.contains(cause), "{message}");
        }
    }
}
