//! Tokens with their structure, and the questions that edits ask of them.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::brackets::{UNPAIRED, pair};
use super::{Item, ItemKind, Language, Span, Statement, Token, TokenKind, words};

pub struct Tree {
    pub tokens: Vec<Token>,
    /// Declarations at every level. A container comes before its members.
    pub items: Vec<Item>,
    pub statements: Vec<Statement>,
    partners: Vec<u32>,
    occurrences: OnceLock<FxHashMap<SmolStr, Vec<usize>>>,
}

/// One entry of a function's or template's parameter list.
pub struct Parameter {
    /// Without the default argument.
    pub declaration: Span,
    pub name: Option<usize>,
    pub default: Option<Span>,
}

impl Tree {
    pub fn new(tokens: Vec<Token>, language: Language) -> Self {
        let partners = pair(&tokens);
        let mut tree =
            Self { tokens, items: Vec::new(), statements: Vec::new(), partners, occurrences: OnceLock::new() };
        match language {
            Language::Cpp => tree.parse_items(0..tree.tokens.len(), None, 0),
            Language::Ptx => tree.parse_ptx(0..tree.tokens.len(), 0),
            Language::Lists | Language::Text => {}
        }
        tree
    }

    /// The text at a position, or nothing outside the tokens.
    pub fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    pub fn before(&self, at: usize) -> &str {
        self.text(at.wrapping_sub(1))
    }

    pub fn is_identifier(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(Token::is_identifier)
    }

    pub fn kind(&self, at: usize) -> Option<TokenKind> {
        self.tokens.get(at).map(|token| token.kind)
    }

    /// The closing bracket of an opening one.
    pub fn closer(&self, at: usize) -> Option<usize> {
        self.partner(at).filter(|&partner| partner > at)
    }

    /// The opening bracket of a closing one.
    pub fn opener(&self, at: usize) -> Option<usize> {
        self.partner(at).filter(|&partner| partner < at)
    }

    pub fn partner(&self, at: usize) -> Option<usize> {
        self.partners.get(at).filter(|&&partner| partner != UNPAIRED).map(|&partner| partner as usize)
    }

    /// Whether a paired `bracket` opens at this position.
    pub fn opens(&self, at: usize, bracket: &str) -> bool {
        self.text(at) == bracket && self.closer(at).is_some()
    }

    /// The position after this token, or after the whole group that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.closer(at).unwrap_or(at) + 1
    }

    pub fn group(&self, open: usize) -> Span {
        open..self.after(open)
    }

    pub fn inside(&self, open: usize) -> Span {
        open + 1..self.closer(open).unwrap_or(open + 1)
    }

    /// The positions in `span` that no bracket inside it encloses; a group counts by its opener.
    pub fn top_level(&self, span: Span) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span.start), |&at| Some(self.after(at))).take_while(move |&at| at < span.end)
    }

    pub fn find(&self, span: Span, text: &str) -> Option<usize> {
        self.top_level(span).find(|&at| self.text(at) == text)
    }

    pub fn has(&self, span: Span, text: &str) -> bool {
        self.find(span, text).is_some()
    }

    pub fn is_balanced(&self, span: Span) -> bool {
        span.clone().all(|at| self.partner(at).is_none_or(|partner| span.contains(&partner)))
    }

    pub fn split(&self, span: Span, separator: &str) -> Vec<Span> {
        let mut parts = Vec::new();
        let mut start = span.start;
        for at in self.top_level(span.clone()).filter(|&at| self.text(at) == separator) {
            parts.push(start..at);
            start = at + 1;
        }
        if start < span.end {
            parts.push(start..span.end);
        }
        parts
    }

    /// The comma-separated entries of the group that opens here.
    pub fn elements(&self, open: usize) -> Vec<Span> {
        self.split(self.inside(open), ",")
    }

    pub fn parameters(&self, open: usize) -> Vec<Parameter> {
        self.elements(open).into_iter().map(|span| self.parameter(span)).collect()
    }

    pub fn parameter(&self, span: Span) -> Parameter {
        let equals = self.find(span.clone(), "=");
        let declaration = span.start..equals.unwrap_or(span.end);
        let nested = self.top_level(declaration.clone()).find(|&at| self.is_nested_declarator(at));
        let has_type_before = |&at: &usize| (declaration.start..at).any(|at| !words::is_qualifier(self.text(at)));
        let name = self
            .top_level(nested.map_or(declaration.clone(), |open| self.inside(open)))
            .filter(|&at| !matches!(self.text(at), "[" | "..."))
            .last()
            .filter(|&at| self.is_identifier(at) && self.before(at) != "::")
            .filter(has_type_before);
        Parameter { declaration, name, default: equals.map(|at| at + 1..span.end) }
    }

    /// The first parentheses of `int (*f)(int)` or `int (&a)[2]`.
    pub fn is_nested_declarator(&self, open: usize) -> bool {
        let inside = self.inside(open);
        let points = |at| matches!(self.text(at), "*" | "&" | "&&") && (at == inside.start || self.before(at) == "::");
        self.opens(open, "(")
            && matches!(self.text(self.after(open)), "(" | "[")
            && self.top_level(inside.clone()).any(points)
    }

    /// The end of the name, such as `::a::b<c>::d`, that starts here.
    pub fn name_end(&self, start: usize) -> usize {
        let mut at = start + usize::from(self.text(start) == "::");
        while self.is_identifier(at) {
            at += 1;
            if self.opens(at, "<") {
                at = self.after(at);
            }
            let next = at + 1 + usize::from(self.text(at + 1) == "template");
            if self.text(at) != "::" || !self.is_identifier(next) {
                return at;
            }
            at = next;
        }
        start
    }

    /// The start of the qualifiers of the name at this position.
    pub fn name_start(&self, mut at: usize) -> usize {
        loop {
            let joint = at - usize::from(self.before(at) == "template");
            if self.before(joint) != "::" {
                return at;
            }
            let last = joint.wrapping_sub(2);
            let scope = self.opener(last).filter(|_| self.text(last) == ">").map_or(last, |open| open.wrapping_sub(1));
            if !self.is_identifier(scope) {
                return joint - 1;
            }
            at = scope;
        }
    }

    /// Every position of a word, in order.
    pub fn occurrences(&self, word: &str) -> &[usize] {
        let index = self.occurrences.get_or_init(|| {
            let mut index: FxHashMap<SmolStr, Vec<usize>> = FxHashMap::default();
            for (at, token) in self.tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::Word) {
                index.entry(token.text.clone()).or_default().push(at);
            }
            index
        });
        index.get(word).map_or(&[], Vec::as_slice)
    }

    pub fn occurrences_in(&self, word: &str, span: Span) -> &[usize] {
        let all = self.occurrences(word);
        let start = all.partition_point(|&at| at < span.start);
        &all[start..all.partition_point(|&at| at < span.end).max(start)]
    }

    pub fn items_of(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.kind == kind)
    }

    /// Functions with a body, each with the position of its opening brace.
    pub fn definitions(&self) -> impl Iterator<Item = (&Item, usize)> {
        self.items_of(ItemKind::Function).filter_map(|item| Some((item, item.body?)))
    }

    pub fn parent(&self, item: &Item) -> Option<&Item> {
        item.parent.map(|index| &self.items[index])
    }

    pub fn class_of(&self, item: &Item) -> Option<&Item> {
        self.parent(item).filter(|parent| parent.kind == ItemKind::Class)
    }

    /// The tokens of an item that belong to none of its members: those before them and those after.
    pub fn own_parts(&self, item: &Item) -> [Span; 2] {
        let Span { start, end } = item.span;
        match (item.kind, item.body) {
            (ItemKind::Namespace | ItemKind::Class, Some(open)) => {
                [start..open + 1, (self.after(open) - 1).min(end)..end]
            }
            _ => [start..end, end..end],
        }
    }

    /// The item itself, then those that enclose it.
    pub fn ancestry<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Item> {
        std::iter::successors(Some(item), |item| self.parent(item))
    }
}
