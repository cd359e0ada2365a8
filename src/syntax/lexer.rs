//! Cuts text into tokens.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Language, Token, TokenKind};

/// `>>` is absent because it may close two templates; the printer joins it again.
const OPERATORS: [&str; 27] = [
    "<<<", "<<=", ">>=", "<=>", "->*", "...", "::", "->", "++", "--", "&&", "||", "<<", "<=", ">=", "==", "!=", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", ".*", "##",
];
const DIGRAPHS: [(&str, &str); 4] = [("<%", "{"), ("%>", "}"), ("<:", "["), (":>", "]")];
const PTX_LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".loc", ".file"];
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Every piece of `text` in order, white space and comments too: joined, they are the text.
pub fn pieces(text: &str, language: Language) -> impl Iterator<Item = (TokenKind, &str)> {
    let mut scanner = Scanner { rest: text, language, at_line_start: true, in_launch: false };
    std::iter::from_fn(move || scanner.next_piece())
}

pub fn lex(text: &str, language: Language) -> Vec<Token> {
    lex_with_offsets(text, language).map(|(token, _)| token).collect()
}

/// Each token with the bytes that it takes up.
pub fn lex_with_offsets(text: &str, language: Language) -> impl Iterator<Item = (Token, Range<usize>)> {
    let is_space = move |(kind, _): &(TokenKind, &str)| *kind == TokenKind::Space && language != Language::Text;
    let (mut pieces, mut end) = (pieces(text, language).peekable(), 0);
    std::iter::from_fn(move || {
        let last_end = end;
        while let Some((_, space)) = pieces.next_if(is_space) {
            end += space.len();
        }
        let (start, (kind, piece)) = (end, pieces.next()?);
        end += piece.len();
        let spelling = match kind {
            TokenKind::Directive => piece.trim_end(),
            _ if language == Language::Text => piece,
            _ => DIGRAPHS.iter().find(|(digraph, _)| *digraph == piece).map_or(piece, |pair| pair.1),
        };
        let token = Token {
            space_before: start == 0 || start > last_end,
            space_after: pieces.peek().is_none_or(is_space),
            ..Token::new(spelling, kind)
        };
        Some((token, start..end))
    })
}

pub fn lex_cpp(text: &str) -> Vec<Token> {
    lex(text, Language::Cpp)
}

/// The size that reports and benchmarks quote. It is the same for every language and reducer.
pub fn count_tokens(text: &str) -> usize {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(concat!(
            r"(?ms)//[^\n]*|/\*.*?\*/|^[ \t]*#[ \t]*(?:line[ \t]+)?[0-9][^\n]*",
            r#"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?[0-9](?:[eEpP][+-]|[\w.'])*|\w+"#,
            r"|<<<|>>>|\.\.\.|::|->|\+\+|--|&&|\|\||<<|[-+*/%&|^<>=!]=|\S",
        ))
        .expect("a valid pattern")
    });
    let is_comment = |text: &str| text.starts_with("//") || text.starts_with("/*");
    let is_marker = |text: &str| text.len() > 1 && text.trim_start().starts_with('#');
    TOKEN.find_iter(text).filter(|found| !is_comment(found.as_str()) && !is_marker(found.as_str())).count()
}

struct Scanner<'a> {
    rest: &'a str,
    language: Language,
    at_line_start: bool,
    in_launch: bool,
}

impl<'a> Scanner<'a> {
    fn next_piece(&mut self) -> Option<(TokenKind, &'a str)> {
        let first = self.rest.chars().next()?;
        let (kind, length) = match self.language {
            Language::Text => self.text_piece(first),
            _ => self.code_piece(first),
        };
        let (piece, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.at_line_start = kind == TokenKind::Space && (self.at_line_start || piece.ends_with('\n'));
        Some((kind, piece))
    }

    fn text_piece(&self, first: char) -> (TokenKind, usize) {
        let is_blank = |c| c == ' ' || c == '\t';
        match first {
            '\n' => (TokenKind::Space, 1),
            _ if is_blank(first) => (TokenKind::Space, run(self.rest, is_blank)),
            _ if is_word_char(first) => (TokenKind::Word, run(self.rest, is_word_char)),
            _ => (TokenKind::Punctuation, first.len_utf8()),
        }
    }

    fn code_piece(&mut self, first: char) -> (TokenKind, usize) {
        let rest = self.rest;
        let is_blank = |c: char| c != '\n' && c.is_ascii_whitespace() || c == BYTE_ORDER_MARK;
        let digit_follows = rest.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
        match first {
            '\n' => (TokenKind::Space, 1),
            _ if is_blank(first) => (TokenKind::Space, run(rest, is_blank)),
            '\\' if rest.starts_with("\\\n") => (TokenKind::Space, 2),
            '\\' if rest.starts_with("\\\r\n") => (TokenKind::Space, 3),
            '/' if rest.starts_with("//") => (TokenKind::Space, logical_line(rest)),
            '/' if rest.starts_with("/*") => (TokenKind::Space, block_comment(rest)),
            '#' if self.at_line_start => (TokenKind::Directive, directive(rest)),
            '%' if self.at_line_start && rest.starts_with("%:") => (TokenKind::Directive, directive(rest)),
            '"' | '\'' => quoted(rest).map_or((TokenKind::Punctuation, 1), |end| (TokenKind::Quoted, end)),
            _ if first.is_ascii_digit() || first == '.' && digit_follows => (TokenKind::Number, number(rest)),
            _ if self.language == Language::Ptx => ptx_piece(rest, first),
            _ if continues_word(rest) => word_or_prefixed_literal(rest),
            _ => (TokenKind::Punctuation, self.operator(first)),
        }
    }

    fn operator(&mut self, first: char) -> usize {
        let rest = self.rest;
        if matches!(first, '(' | ')' | '{' | '}' | ',' | ';' | '[' | ']') {
            self.in_launch &= first != ';';
            return 1;
        }
        if self.in_launch && rest.starts_with(">>>") {
            self.in_launch = false;
            return 3;
        }
        self.in_launch |= rest.starts_with("<<<");
        let digraphs = DIGRAPHS.iter().map(|pair| &pair.0).filter(|_| !rest.starts_with("<::"));
        let mut known = OPERATORS.iter().chain(digraphs);
        known.find(|operator| rest.starts_with(**operator)).map_or(first.len_utf8(), |found| found.len())
    }
}

/// The preprocessor spells a letter outside ASCII as `\U000000f6`.
fn continues_word(rest: &str) -> bool {
    rest.starts_with(is_word_char) || rest.starts_with("\\u") || rest.starts_with("\\U")
}

fn word_length(text: &str) -> usize {
    text.char_indices().map(|(at, _)| at).find(|&at| !continues_word(&text[at..])).unwrap_or(text.len())
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii() && c != BYTE_ORDER_MARK
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// Up to the first newline that no backslash joins to the next line.
fn logical_line(text: &str) -> usize {
    let mut newlines = text.match_indices('\n').map(|(at, _)| at);
    newlines.find(|&at| !text[..at].trim_end_matches('\r').ends_with('\\')).unwrap_or(text.len())
}

fn block_comment(text: &str) -> usize {
    text[2..].find("*/").map_or(text.len(), |at| at + 4)
}

/// A comment that opens in a directive and closes on a later line belongs to the directive.
fn directive(text: &str) -> usize {
    let end = logical_line(text);
    match text[..end].rfind("/*") {
        Some(open) if !text[open..end].contains('"') => end.max(open + block_comment(&text[open..])),
        _ => end,
    }
}

fn quoted(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    while *bytes.get(at)? != bytes[0] {
        match bytes[at] {
            b'\n' => return None,
            b'\\' if bytes[at + 1..].starts_with(b"\r\n") => at += 3,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    Some(with_suffix(text, at + 1))
}

fn raw_string(text: &str) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    let open = text.bytes().take(LONGEST_DELIMITER + 2).position(|byte| byte == b'(')?;
    let closer = format!("){}\"", &text[1..open]);
    Some(text[open..].find(&closer).map_or(text.len(), |at| with_suffix(text, open + at + closer.len())))
}

fn with_suffix(text: &str, end: usize) -> usize {
    end + run(&text[end..], is_word_char)
}

fn number(text: &str) -> usize {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E' | b'p' | b'P'),
        b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn word_or_prefixed_literal(text: &str) -> (TokenKind, usize) {
    let (word, after) = text.split_at(word_length(text));
    let literal = match word {
        "R" | "LR" | "uR" | "UR" | "u8R" if after.starts_with('"') => raw_string(after),
        "L" | "u" | "U" | "u8" if after.starts_with(['"', '\'']) => quoted(after),
        _ => None,
    };
    literal.map_or((TokenKind::Word, word.len()), |end| (TokenKind::Quoted, word.len() + end))
}

/// An opcode with all its modifiers is one word.
fn ptx_piece(text: &str, first: char) -> (TokenKind, usize) {
    let in_word = |c| is_word_char(c) || c == '.' || c == '%';
    let mut end = run(text, in_word);
    while end > 0 && text[end..].starts_with("::") {
        end += 2 + run(&text[end + 2..], in_word);
    }
    match end {
        0 => (TokenKind::Punctuation, first.len_utf8()),
        _ if PTX_LINE_DIRECTIVES.contains(&&text[..end]) => (TokenKind::Directive, logical_line(text)),
        _ => (TokenKind::Word, end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str, language: Language) -> Vec<String> {
        lex(text, language).iter().map(|token| token.text.to_string()).collect()
    }

    #[test]
    fn literals_are_single_tokens() {
        let found = texts(r#"R"x(a)" b)x" L'\'' 1'000u 1e-3f "s"_n größe"#, Language::Cpp);
        assert_eq!(found, [r#"R"x(a)" b)x""#, r"L'\''", "1'000u", "1e-3f", r#""s"_n"#, "größe"]);
    }

    #[test]
    fn only_a_launch_ends_in_three_angles() {
        assert_eq!(texts("k<<<1,2>>>()", Language::Cpp)[5], ">>>");
        assert_eq!(texts("a<b<c<d>>>", Language::Cpp)[7..], [">", ">", ">"]);
    }

    #[test]
    fn files_as_people_save_them_give_the_same_tokens() {
        let clean = texts("#pragma once\nint a[1] = {2};\n", Language::Cpp);
        let saved = "\u{feff}#pragma once\r\nint a<:1:> = \\\r\n<%2%>; // caf\u{fffd} \\\r\n more";
        assert_eq!(texts(saved, Language::Cpp), clean);
    }

    #[test]
    fn ptx_keeps_opcodes_and_line_directives_whole() {
        let found = texts(".target sm_90\nL: ld.shared::cta.u32 %r1, [a];", Language::Ptx);
        assert_eq!(found[..5], [".target sm_90", "L", ":", "ld.shared::cta.u32", "%r1"]);
    }

    #[test]
    fn comments_and_line_markers_are_not_counted() {
        assert_eq!(count_tokens("# 1 \"a.cu\"\n#pragma x\nk<<<1, 2>>>(); /* b */ // c"), 12);
    }
}
