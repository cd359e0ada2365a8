//! Carries a change of preprocessed tokens over to the file that they came from.

use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};

use super::changes::{Change, MOVED};
use super::input::Input;
use crate::syntax::{Language, Span, Token, lex_with_offsets};

/// A change to one file, which keeps its encoding and its line ends.
#[derive(Clone, Debug)]
pub struct Patch {
    pub file: PathBuf,
    /// Both have one character for each byte.
    old: String,
    new: String,
}

impl Patch {
    /// `None` if the change begins or ends inside a macro. `bytes` is what `file` holds.
    pub(super) fn new(input: &Input, change: &Change, file: PathBuf, bytes: &[u8]) -> Option<Self> {
        let old: String = bytes.iter().map(|&byte| char::from(byte)).collect();
        let written = Written::new(&old, input, &input.line(change.anchor)?.file);
        let moved = change.moved.as_ref().map_or(Some(0..0), |span| written.range(span))?;
        let mut new = old.clone();
        for (span, with) in change.splices.iter().sorted_by_key(|(span, _)| (span.start, span.end)).rev() {
            let mut range = written.range(span)?;
            if with.is_empty() {
                range.end = old.len() - old[range.end..].trim_start_matches([' ', '\t']).len();
            }
            new.replace_range(range.clone(), &written.laid_out(with, range.start).replace(MOVED, &old[moved.clone()]));
        }
        Some(Self { file, old, new })
    }

    pub(super) fn patched(&self) -> Vec<u8> {
        bytes_of(&self.new)
    }

    /// A unified diff, which calls the file `name`.
    pub fn diff(&self, name: &Path, context: usize) -> Vec<u8> {
        let name = name.to_string_lossy().replace(['\n', '\r', '\t'], " ");
        let header = format!("--- a/{0}\t\n+++ b/{0}\t\n", name.trim_start_matches('/'));
        let hunks = TextDiff::from_lines(&self.old, &self.new).unified_diff().context_radius(context).to_string();
        [header.into_bytes(), bytes_of(&hunks)].concat()
    }

    /// GNU patch then needs `--binary`.
    pub fn has_carriage_returns(&self) -> bool {
        self.old.contains('\r')
    }
}

fn bytes_of(text: &str) -> Vec<u8> {
    text.chars().map(|byte| byte as u8).collect()
}

/// A file as it was written.
struct Written<'a> {
    text: &'a str,
    input: &'a Input,
    name: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
}

/// The written text that some tokens of the input come from: a token like them, or macros.
struct Match {
    tokens: Span,
    text: Range<usize>,
}

impl<'a> Written<'a> {
    fn new(text: &'a str, input: &'a Input, name: &'a str) -> Self {
        const BYTE_ORDER_MARK: &str = "\u{ef}\u{bb}\u{bf}";
        let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let skipped = text.len() - body.len();
        let tokens =
            lex_with_offsets(body, Language::Cpp).map(|(token, at)| (token, at.start + skipped..at.end + skipped));
        Self { text, input, name, tokens: tokens.collect() }
    }

    /// An empty span lies before the token at which it starts.
    fn range(&self, span: &Span) -> Option<Range<usize>> {
        let start = self.match_of(span.start).filter(|found| found.tokens.start == span.start)?.text.start;
        if span.is_empty() {
            return Some(start..start);
        }
        let end = self.match_of(span.end - 1).filter(|found| found.tokens.end == span.end)?.text.end;
        (start < end).then_some(start..end)
    }

    fn match_of(&self, at: usize) -> Option<Match> {
        let number = self.input.line(at).filter(|line| *line.file == *self.name)?.number as usize;
        let mut lines = self.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(number.checked_sub(1)?).map(str::len).sum();
        let line = start..start + lines.next()?.len();
        let written = self.tokens.iter().filter(|(_, bytes)| line.contains(&bytes.start)).collect_vec();
        let span = self.input.line_span(at);
        let old = span.clone().map(|at| self.input.tree.text(at)).collect_vec();
        let new = written.iter().map(|(token, _)| token.text.as_str()).collect_vec();
        let operations = capture_diff_slices(Algorithm::Myers, &old, &new);
        let (tag, old, new) =
            operations.iter().find(|found| found.old_range().contains(&(at - span.start)))?.as_tag_tuple();
        match tag {
            DiffTag::Equal => {
                Some(Match { tokens: at..at + 1, text: written[new.start + at - span.start - old.start].1.clone() })
            }
            DiffTag::Replace if written[new.start].0.kind == crate::syntax::TokenKind::Word => Some(Match {
                tokens: span.start + old.start..span.start + old.end,
                text: written[new.start].1.start..written[new.end - 1].1.end,
            }),
            // The brackets that end a macro's arguments are taken for the first of those that end its expansion.
            DiffTag::Delete
                if new.start > 0
                    && written[new.start - 1].0.is(")")
                    && old.clone().all(|at| self.input.tree.text(span.start + at) == ")") =>
            {
                Some(Match {
                    tokens: span.start + old.start - 1..span.start + old.end,
                    text: written[new.start - 1].1.clone(),
                })
            }
            _ => None,
        }
    }

    /// With the line ends and the indentation that the file has at `offset`.
    fn laid_out(&self, with: &str, offset: usize) -> String {
        let before = self.text[..offset].rsplit('\n').next().unwrap_or_default();
        let indentation = &before[..before.len() - before.trim_start_matches([' ', '\t']).len()];
        let line_end = format!("{}{indentation}", if self.text.contains("\r\n") { "\r\n" } else { "\n" });
        let needs_own_line = with.starts_with('#') && indentation != before;
        format!("{}{with}", if needs_own_line { "\n" } else { "" }).replace('\n', &line_end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::changes::changes;
    use crate::syntax::{Preprocessed, TokenKind, as_input};

    /// The file after each change whose summary starts with `wanted`.
    fn patched(written: &[u8], preprocessed: &str, wanted: &str) -> Vec<Vec<u8>> {
        let body = Preprocessed::parse(&format!("# 1 \"a.cu\"\n{preprocessed}"), |_| false).body;
        let input = Input::new(&as_input([vec![Token::new("a.cu", TokenKind::FileStart)], body].concat()), &[]);
        let all = changes(&input.tree, &(1..input.tree.tokens.len()).collect_vec());
        let wanted = all.iter().filter(|change| change.summary.starts_with(wanted));
        wanted
            .filter_map(|change| Patch::new(&input, change, "a.cu".into(), written))
            .map(|patch| patch.patched())
            .collect()
    }

    #[test]
    fn a_file_keeps_its_encoding_and_its_line_ends() {
        let written = b"\xef\xbb\xbf__device__ void f() { // caf\xe9\r\n\tfor (;;) g();\r\n}\r\n";
        let preprocessed = "__device__ void f() {\n for (;;) g();\n}";
        assert_eq!(
            patched(written, preprocessed, "keep the loop"),
            [b"\xef\xbb\xbf__device__ void f() { // caf\xe9\r\n\t#pragma unroll 1\r\n\tfor (;;) g();\r\n}\r\n"]
        );
    }

    #[test]
    fn a_macro_goes_whole_or_not_at_all() {
        let empty = "struct A { [[no_unique_address]] B b; };";
        assert_eq!(patched(b"struct A { EMPTY B b; };", empty, "drop"), [b"struct A { B b; };"]);
        assert!(patched(b"struct A { EMPTY_MEMBER b; };", empty, "drop").is_empty());
        let aligned = "struct __attribute__((aligned(16))) A {};";
        assert_eq!(patched(b"struct __align__(16) A {};", aligned, "drop"), [b"struct A {};"]);
    }

    #[test]
    fn text_that_moves_keeps_its_macros() {
        let found = patched(b"void f() {\n  g(A{N});\n}", "void f() {\n g(A{4});\n}", "name the temporary");
        assert_eq!(found, [b"void f() {\n  auto named = A{N};\n  g(named);\n}"]);
    }
}
