//! Finds the statements of function bodies, in C++ and in PTX.

use super::items::MAX_DEPTH;
use super::{Span, TokenKind, Tree, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    /// Braces with their content, a function's or lambda's body among them.
    Block,
    /// `if`, a loop, `switch` or `try`.
    Control,
    /// Also listed among the tree's items.
    Declaration,
    Simple,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
    /// The opening parenthesis of a control statement's header.
    pub header: Option<usize>,
    /// The statements that a control statement governs.
    pub branches: Vec<Span>,
}

impl Tree {
    pub(super) fn parse_block(&mut self, open: usize, owner: usize, depth: usize) {
        self.record(StatementKind::Block, self.group(open));
        let inside = self.inside(open);
        let mut at = inside.start;
        while at < inside.end && depth <= MAX_DEPTH {
            at = self.parse_statement(at..inside.end, owner, depth + 1);
        }
    }

    /// Bodies of lambdas and statement expressions.
    pub(super) fn parse_nested_blocks(&mut self, span: Span, owner: usize, depth: usize) {
        let mut at = span.start;
        while at < span.end {
            if self.opens(at, "{") && self.has(self.inside(at), ";") {
                self.parse_block(at, owner, depth);
                at = self.after(at);
            } else {
                at += 1;
            }
        }
    }

    fn parse_statement(&mut self, span: Span, owner: usize, depth: usize) -> usize {
        let start = span.start;
        let first = self.text(start);
        if span.is_empty() {
            return span.end;
        }
        if self.opens(start, "{") {
            self.parse_block(start, owner, depth);
            return self.after(start);
        }
        if (words::is_control(first) || matches!(first, "do" | "try")) && depth <= MAX_DEPTH {
            return self.parse_control(span, owner, depth);
        }
        if self.starts_declaration(start) {
            let end = self.parse_item(span, Some(owner), depth);
            return self.record(StatementKind::Declaration, start..end);
        }
        let is_label = first == "case" || self.text(start + 1) == ":";
        let end = match self.kind(start) {
            Some(TokenKind::Directive) => start + 1,
            _ if self.opens_attribute(start) => self.after(start),
            _ => self.find(span.clone(), if is_label { ":" } else { ";" }).map_or(span.end, |at| at + 1),
        };
        self.record(StatementKind::Simple, start..end);
        self.parse_nested_blocks(start..end, owner, depth);
        end
    }

    fn parse_control(&mut self, span: Span, owner: usize, depth: usize) -> usize {
        let start = span.start;
        let index = self.statements.len();
        self.record(StatementKind::Control, span.clone());
        let open = start + 1 + usize::from(self.text(start + 1) == "constexpr");
        let header = Some(open).filter(|&at| self.opens(at, "(") && words::is_control(self.text(start)));
        let body = header.map_or(start + 1, |open| self.after(open));
        let mut end = self.parse_statement(body..span.end, owner, depth + 1);
        let mut branches = Vec::from([Span { start: body, end }]);
        match (self.text(start), self.text(end)) {
            ("if", "else") if end < span.end => {
                let otherwise = end + 1;
                end = self.parse_statement(otherwise..span.end, owner, depth + 1);
                branches.push(otherwise..end);
            }
            ("do", "while") => end = self.after(end + 1) + 1,
            ("try", _) => {
                while end < span.end && self.text(end) == "catch" {
                    end = self.parse_statement(end..span.end, owner, depth + 1);
                }
            }
            _ => {}
        }
        let end = end.min(span.end);
        branches.retain(|branch| !branch.is_empty());
        self.statements[index] = Statement { kind: StatementKind::Control, span: start..end, header, branches };
        end
    }

    pub fn starts_declaration(&self, start: usize) -> bool {
        let first = self.text(start);
        let is_type_word = words::is_builtin_type(first) || words::is_qualifier(first) || words::is_class_key(first);
        if is_type_word || words::is_specifier(first) || words::is_typeof(first) || words::is_attribute(first) {
            return true;
        }
        let mut at = self.name_end(start + usize::from(first == "typename"));
        let has_type = at > start;
        while matches!(self.text(at), "*" | "&" | "&&") || words::is_qualifier(self.text(at)) {
            at += 1;
        }
        let declares = self.is_identifier(at) && matches!(self.text(at + 1), "=" | ";" | "," | "(" | "{" | "[" | ":");
        has_type && declares || first == "using"
    }

    /// In PTX a statement ends at `;`, after a label, or with the body of a function.
    pub(super) fn parse_ptx(&mut self, span: Span, depth: usize) {
        let mut start = span.start;
        let mut at = start;
        while at < span.end {
            let is_body = self.opens(at, "{") && (at == start || !matches!(self.text(self.after(at)), ";" | "," | "|"));
            let is_line = matches!(self.kind(at), Some(TokenKind::Directive | TokenKind::FileStart));
            let next = self.after(at);
            if is_body || is_line || matches!(self.text(at), ";" | ":") {
                let kind = if is_body && at == start { StatementKind::Block } else { StatementKind::Simple };
                start = self.record(kind, start..next);
            }
            if is_body && depth <= MAX_DEPTH {
                self.parse_ptx(self.inside(at), depth + 1);
            }
            at = next;
        }
    }

    fn record(&mut self, kind: StatementKind, span: Span) -> usize {
        let end = span.end;
        self.statements.push(Statement { kind, span, header: None, branches: Vec::new() });
        end
    }
}
