//! Turns tokens back into text that a compiler reads as the same tokens.

use super::brackets::{UNPAIRED, pair};
use super::{Language, Origins, Source, Token, TokenKind, pieces, words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Readable,
    /// So that the line of a diagnostic names a token. Pragmas that silence warnings are left out.
    TokenPerLine,
}

pub struct Printed {
    pub source: Source,
    /// For each line, the position of its first token.
    pub line_starts: Vec<usize>,
}

/// One text for each `FileStart` token.
pub fn print_files(tokens: &[Token], layout: Layout) -> Vec<Printed> {
    let mut offset = 0;
    let files = tokens.chunk_by(|_, next| next.kind != TokenKind::FileStart);
    files
        .map(|file| {
            let printer = Printer::run(&file[1..], Language::of(&file[0].text), layout);
            let line_starts = printer.line_starts.iter().map(|at| at + offset + 1).collect();
            offset += file.len();
            let source = Source::new(file[0].text.as_str(), printer.text);
            Printed { source: Source { origins: Origins::of(&file[1..]), ..source }, line_starts }
        })
        .collect()
}

pub fn print(tokens: &[Token], language: Language) -> String {
    Printer::run(tokens, language, Layout::Readable).text
}

/// C++ tokens with the spacing that they were read with, on one line but for directives.
pub fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.kind == TokenKind::Directive {
            text.extend(["\n", &token.text, "\n"]);
            continue;
        }
        if at > 0 && (token.space_before || tokens[at - 1].space_after) {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}

struct Printer<'a> {
    tokens: &'a [Token],
    partners: Vec<u32>,
    language: Language,
    text: String,
    line_starts: Vec<usize>,
    /// For each open bracket, whether its content goes on lines of its own.
    open: Vec<bool>,
    indent: usize,
}

impl<'a> Printer<'a> {
    /// Deeper indentation would make the text grow with the square of its nesting.
    const MAX_INDENT: usize = 16;

    fn run(tokens: &'a [Token], language: Language, layout: Layout) -> Self {
        let (text, line_starts, open) = Default::default();
        let mut printer = Self { tokens, partners: pair(tokens), language, text, line_starts, open, indent: 0 };
        if matches!(language, Language::Lists | Language::Text) {
            printer.text.extend(tokens.iter().map(|token| token.text.as_str()));
            return printer;
        }
        let mut break_pending = true;
        for (at, token) in tokens.iter().enumerate() {
            let is_directive = token.kind == TokenKind::Directive;
            if layout == Layout::TokenPerLine && is_directive && token.text.contains("diag") {
                continue;
            }
            let is_paired = printer.partners[at] != UNPAIRED;
            let closes_block =
                is_paired && matches!(token.text.as_str(), ")" | "}") && printer.open.pop() == Some(true);
            printer.indent -= usize::from(closes_block);
            let stands_alone = layout == Layout::TokenPerLine && !printer.joins_angles(at);
            if break_pending || closes_block || is_directive || stands_alone {
                printer.start_line(at, layout);
            } else if printer.wants_space(at) || printer.would_fuse(at) {
                printer.text.push(' ');
            }
            printer.text.push_str(&token.text);
            printer.line_starts.extend(token.text.matches('\n').map(|_| at));
            break_pending = is_directive || printer.ends_line(at, closes_block);
        }
        if !printer.text.is_empty() {
            printer.text.push('\n');
        }
        printer
    }

    fn start_line(&mut self, at: usize, layout: Layout) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.line_starts.push(at);
        if layout == Layout::Readable && !self.tokens[at].text.starts_with('#') {
            self.text.extend(std::iter::repeat_n("  ", self.indent.min(Self::MAX_INDENT)));
        }
    }

    fn text_at(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    fn ends_line(&mut self, at: usize, closes_block: bool) -> bool {
        let in_block = self.open.last().copied().unwrap_or(true);
        let next = self.text_at(at + 1);
        match self.text_at(at) {
            text @ ("(" | "{") if self.partners[at] != UNPAIRED => {
                let last = self.text_at(self.partners[at] as usize - 1);
                let after = self.text_at(self.partners[at] as usize + 1);
                let is_block = text == "{"
                    && (matches!(last, ";" | ":")
                        || last == "}" && !matches!(after, ";" | "," | ")" | "}")
                        || last == "}" && self.holds_statement(at)
                        || last == "}" && (2..=3).any(|back| words::is_class_key(self.text_at(at.wrapping_sub(back)))));
                self.open.push(is_block);
                self.indent += usize::from(is_block);
                is_block
            }
            ";" => in_block,
            "}" => {
                let ends_body = closes_block || self.text_at(at.wrapping_sub(1)) == "{";
                let continues = self.tokens.get(at + 1).is_some_and(|next| next.kind == TokenKind::Punctuation);
                let declares = self.tokens.get(at + 1).is_some_and(Token::is_identifier)
                    && self.text_at(at + 2) == ";"
                    && self.is_class_body(at);
                in_block && ends_body && !continues && !declares && !matches!(next, "else" | "catch")
            }
            ":" => self.language == Language::Ptx,
            _ => false,
        }
    }

    fn is_class_body(&self, close: usize) -> bool {
        (1..=2).any(|back| words::is_class_key(self.text_at((self.partners[close] as usize).wrapping_sub(back))))
    }

    fn holds_statement(&self, open: usize) -> bool {
        const LOOKAHEAD: usize = 200;
        self.tokens[open..self.partners[open] as usize].iter().take(LOOKAHEAD).any(|token| token.is(";"))
    }

    fn joins_angles(&self, at: usize) -> bool {
        at > 0 && self.tokens[at - 1].is(">") && self.tokens[at].is(">") && !self.tokens[at].space_before
    }

    fn wants_space(&self, at: usize) -> bool {
        let (before, token) = (&self.tokens[at - 1], &self.tokens[at]);
        let is_paired = |at: usize| self.partners[at] != UNPAIRED;
        let ends_operand = |token: &Token| {
            token.is_identifier()
                || matches!(token.kind, TokenKind::Number | TokenKind::Quoted)
                || matches!(token.text.as_str(), ")" | "]" | "this")
        };
        let before_is_prefix = at < 2 || !ends_operand(&self.tokens[at - 2]);
        match (before.text.as_str(), token.text.as_str()) {
            _ if self.language == Language::Ptx => token.space_before || before.space_after,
            (">", ">") if self.joins_angles(at) => false,
            ("operator", _) => token.kind == TokenKind::Word,
            ("template", "<") => true,
            (_, "<" | ">") if is_paired(at) => false,
            (_, "," | ";" | ")" | "]" | "}" | "." | "->" | "..." | "<<<" | ">>>" | ".*" | "->*") => false,
            ("(" | "[" | "{" | "::" | "." | "->" | "!" | "~" | "<<<" | ">>>" | ".*" | "->*", _) => false,
            ("<", _) if is_paired(at - 1) => false,
            (">", "(" | "::" | "{") if is_paired(at - 1) => false,
            ("*" | "&" | "&&", _) => !before_is_prefix && before.space_after,
            ("-" | "+" | "++" | "--", _) if before_is_prefix => false,
            (word, "(") if before.kind == TokenKind::Word => {
                words::is_control(word) || matches!(word, "return" | "constexpr")
            }
            ("}", "(") => false,
            (_, "(" | "[" | "::" | "++" | "--") => !ends_operand(before),
            (_, "{") if before.is_identifier() => {
                token.space_before || words::is_class_key(self.text_at(at.wrapping_sub(2)))
            }
            _ => true,
        }
    }

    fn would_fuse(&self, at: usize) -> bool {
        let (before, token) = (&self.tokens[at - 1], &self.tokens[at]);
        let is_separator = |token: &Token| matches!(token.text.as_str(), "(" | ")" | "," | ";" | "{" | "}" | "[" | "]");
        if is_separator(before) || is_separator(token) || before.is(">") && token.is(">") {
            return false;
        }
        let joined = format!("{}{}", before.text, token.text);
        pieces(&joined, self.language).next().is_some_and(|(_, first)| first.len() != before.text.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::lex_cpp;

    #[test]
    fn output_is_readable() {
        let text = "template<class T>struct A{T*p;};__global__ void k(A<A<int>>a,int n){for(int i=0;i < n;i++){a.p[i]={- -n>>1};}}";
        insta::assert_snapshot!(print(&lex_cpp(text), Language::Cpp), @r"
        template <class T> struct A {
          T *p;
        };
        __global__ void k(A<A<int>> a, int n) {
          for (int i = 0; i < n; i++) {
            a.p[i] = {- -n >> 1};
          }
        }
        ");
    }

    #[test]
    fn a_class_is_a_block_even_without_a_semicolon_in_it() {
        insta::assert_snapshot!(print(&lex_cpp("struct A{void f(){}};A a[]={{}};"), Language::Cpp), @r"
        struct A {
          void f() {}
        };
        A a[] = {{}};
        ");
    }
}
