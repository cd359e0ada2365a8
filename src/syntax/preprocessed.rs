//! Reads the preprocessor's output: what nvcc put in front, what came from libraries, what is the user's.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashSet;

use super::origin::LineCounter;
use super::{Item, ItemKind, Language, Line, Token, TokenKind, Tree, lex_with_offsets};

/// nvcc includes this header by itself, so a file given back to it must not repeat the text.
const IMPLICIT_HEADER: &str = "cuda_runtime.h";

const BLAMED: &str = "#pragma ciccada blamed";
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^#\s*(?:line\s+)?(\d+)(?:\s+"(.*)"([ \d]*))?$"#).expect("a valid pattern"));

/// Marks a line of `file` in the preprocessor's output, so that [`Preprocessed::parse`] finds its tokens.
pub fn mark_blamed_line(text: &mut String, file: &str, line: usize) {
    let (mut is_in_file, mut number, mut offset) = (false, 0, 0);
    for content in text.split_inclusive('\n') {
        if let Some(marker) = content.starts_with('#').then(|| MARKER.captures(content.trim_end())).flatten() {
            is_in_file = marker.get(2).map_or(is_in_file, |name| name.as_str() == file);
            number = marker[1].parse().unwrap_or(0);
        } else if is_in_file && number == line {
            let marked = format!("{BLAMED}\n{}\n{BLAMED}\n", content.trim_end());
            return text.replace_range(offset..offset + content.len(), &marked);
        } else {
            number += 1;
        }
        offset += content.len();
    }
}

pub struct Preprocessed {
    /// What the implicit header expanded to.
    pub implicit: Vec<Token>,
    /// The system headers read in doing so, and whether one of the toolkit's own included them.
    pub implicit_headers: Vec<(String, bool)>,
    pub body: Vec<Token>,
}

impl Preprocessed {
    /// `is_library` says whether a file that is no system header is still not the user's own.
    pub fn parse(text: &str, is_library: impl Fn(&str) -> bool) -> Self {
        let mut parts = Self { implicit: Vec::new(), implicit_headers: Vec::new(), body: Vec::new() };
        // For each open include, whether it is a library's. A marker without a flag only moves the
        // line, or marks a system macro expanded in the user's file.
        let mut includes: Vec<bool> = Vec::new();
        let (mut implicit_depth, mut system_depth) = (None, None);
        let (mut is_blamed, mut counter) = (false, LineCounter::new(""));
        for (token, bytes) in lex_with_offsets(text, Language::Cpp) {
            let line = counter.line_at(text, bytes.start);
            if token.is(BLAMED) {
                counter.go_on_with(Line::clone(&line), bytes.end + 1);
                is_blamed = !is_blamed;
                continue;
            }
            let marker = (token.kind == TokenKind::Directive).then(|| MARKER.captures(&token.text)).flatten();
            let Some(marker) = marker else {
                let part = if implicit_depth.is_some() { &mut parts.implicit } else { &mut parts.body };
                part.push(Token {
                    library: includes.last() == Some(&true),
                    is_included: !includes.is_empty(),
                    is_blamed,
                    line: Some(line),
                    ..token
                });
                continue;
            };
            let [file, flags] = [2, 3].map(|group| marker.get(group).map_or("", |found| found.as_str()));
            counter.go_on_with(line_after(line, marker[1].parse().unwrap_or(0), file, flags), bytes.end + 1);
            if flags.contains('1') {
                if implicit_depth.is_none()
                    && parts.implicit.is_empty()
                    && file.rsplit('/').next() == Some(IMPLICIT_HEADER)
                {
                    implicit_depth = Some(includes.len());
                }
                let is_system = flags.contains('3');
                if implicit_depth.is_some() && is_system {
                    parts.implicit_headers.push((file.into(), system_depth.is_none()));
                    system_depth = system_depth.or(Some(includes.len()));
                }
                includes.push(is_system || is_library(file));
            } else if flags.contains('2') {
                includes.pop();
                [implicit_depth, system_depth] =
                    [implicit_depth, system_depth].map(|depth| depth.filter(|&depth| depth < includes.len()));
            }
        }
        parts.body = with_cuda_keywords(parts.body);
        parts
    }
}

/// What a line marker, which stands at `line`, says of the line that follows it.
fn line_after(line: Arc<Line>, number: u32, file: &str, flags: &str) -> Line {
    let included_at = if flags.contains('1') {
        Some(line.clone())
    } else if flags.contains('2') {
        line.included_at.as_ref().and_then(|outer| outer.included_at.clone())
    } else {
        line.included_at.clone()
    };
    let file =
        if file.is_empty() { line.file.clone() } else { file.replace("\\\"", "\"").replace("\\\\", "\\").into() };
    Line { file, number, included_at }
}

/// Spells `__attribute__((device))` as `__device__` again.
fn with_cuda_keywords(tokens: Vec<Token>) -> Vec<Token> {
    const SPACES: [&str; 7] = ["device", "host", "global", "shared", "constant", "managed", "grid_constant"];
    let mut restored: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        restored.push(token);
        if let [.., attribute, open, _, space, _, close] = restored.as_slice()
            && close.is(")")
            && open.is("(")
            && attribute.is("__attribute__")
            && SPACES.contains(&space.text.as_str())
        {
            let keyword = Token { text: format!("__{}__", space.text).into(), space_after: true, ..attribute.clone() };
            restored.truncate(restored.len() - 6);
            restored.push(keyword);
        }
    }
    restored
}

/// For preprocessed text that has lost its line markers: what follows the end of `implicit`. The text
/// before that end varies with flags and architecture, so only the last tokens are compared.
pub fn after_implicit(mut tokens: Vec<Token>, implicit: Vec<Token>) -> Vec<Token> {
    const ENDING: usize = 64;
    let implicit = with_cuda_keywords(implicit);
    let ending = &implicit[implicit.len().saturating_sub(ENDING)..];
    let is_ending =
        |window: &[Token]| window.iter().map(|token| &token.text).eq(ending.iter().map(|token| &token.text));
    match tokens.windows(ENDING).position(is_ending) {
        Some(start) => tokens.split_off(start + ENDING),
        None => without_known_declarations(tokens, implicit),
    }
}

/// Drops the declarations that `known` has too, in the same namespace.
pub fn without_known_declarations(tokens: Vec<Token>, known: Vec<Token>) -> Vec<Token> {
    let [tree, known] = [tokens, with_cuda_keywords(known)].map(|tokens| Tree::new(tokens, Language::Cpp));
    let spellings = |tree: &Tree| -> Vec<_> {
        let outermost = tree
            .items
            .iter()
            .filter(|item| item.kind != ItemKind::Namespace && !item.is_local && tree.class_of(item).is_none());
        let spelling = |item: &Item| {
            let namespaces = tree.ancestry(item).skip(1).flat_map(|outer| outer.names.iter().copied());
            namespaces.chain(item.span.clone()).map(|at| tree.text(at)).join(" ")
        };
        outermost.map(|item| (item.span.clone(), spelling(item))).collect()
    };
    let known: FxHashSet<String> = spellings(&known).into_iter().map(|(_, spelling)| spelling).collect();
    let mut keep = vec![true; tree.tokens.len()];
    for (span, _) in spellings(&tree).into_iter().filter(|(_, spelling)| known.contains(spelling)) {
        keep[span].fill(false);
    }
    tree.tokens.into_iter().zip(keep).filter_map(|(token, keep)| keep.then_some(token)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::{lex_cpp, spell};

    #[test]
    fn each_token_knows_its_line_and_the_include_that_led_to_it() {
        let mut text = "# 1 \"u.cu\"\na\n\n# 1 \"h.h\" 1\nb\nc\nd\n# 4 \"u.cu\" 2\ne R\"(\n)\" f\n# 20\ng".to_owned();
        mark_blamed_line(&mut text, "h.h", 2);
        let place = |token: &Token| {
            let lines = std::iter::successors(token.line.as_deref(), |line| line.included_at.as_deref());
            lines.map(|line| format!("{}:{}", line.file, line.number)).join("<")
        };
        assert_eq!(
            Preprocessed::parse(&text, |_| false).body.iter().map(place).join(" "),
            "u.cu:1 h.h:1<u.cu:3 h.h:2<u.cu:3 h.h:3<u.cu:3 u.cu:4 u.cu:4 u.cu:5 u.cu:20"
        );
    }

    #[test]
    fn the_same_text_in_another_namespace_is_another_declaration() {
        let known = lex_cpp("namespace std { struct tag {}; }");
        let tokens = lex_cpp("namespace std { struct tag {}; } namespace ranges { struct tag {}; }");
        assert_eq!(
            spell(&without_known_declarations(tokens, known)),
            "namespace std { } namespace ranges { struct tag {}; }"
        );
    }

    #[test]
    fn text_is_divided_by_its_origin() {
        let text = "# 1 \"/t/cuda_runtime.h\" 1\nint a;\n# 1 \"/s/b.h\" 1 3\nint b;\n# 2 \"/t/cuda_runtime.h\" 2\n\
                    # 0 \"<command-line>\" 2\n# 1 \"/s/c.h\" 1 3\nint c;\n# 2 \"u.cu\" 2\n__attribute__((device)) int d;";
        let parts = Preprocessed::parse(text, |_| false);
        assert_eq!(spell(&parts.implicit), "int a; int b;");
        assert_eq!(spell(&parts.body), "int c; __device__ int d;");
        assert_eq!(parts.body.iter().filter(|token| token.library).count(), 3);
    }
}
