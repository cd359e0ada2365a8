//! The text of inline assembly, which has comments and names of its own inside a string.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Match, Regex};
use rustc_hash::FxHashSet;

use crate::syntax::{Span, TokenKind, Tree, words};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// All the inline assembly of a case.
pub(super) struct Assembly {
    /// Of the literals that make up its text.
    pub positions: FxHashSet<usize>,
    pub declared: Vec<String>,
    /// Those that a new name must not be.
    pub words: Vec<String>,
}

impl Assembly {
    pub fn of(tree: &Tree) -> Self {
        let text = literals(tree).map(|span| joined(span.map(|at| tree.text(at)))).join(";");
        let words = WORD.captures_iter(&text).filter_map(|word| Some(word.name("name")?.as_str().to_owned()));
        Self { positions: literals(tree).flatten().collect(), declared: declared_names(&text), words: words.collect() }
    }
}

/// The string literals that make up the text of each `asm`.
pub(super) fn literals(tree: &Tree) -> impl Iterator<Item = Span> {
    let all = 0..tree.tokens.len();
    all.clone().filter(|&at| words::is_asm(tree.text(at))).filter_map(move |at| {
        // Up to three qualifiers come first: volatile, inline and goto.
        let start = (at + 1..at + 5).find(|&open| tree.text(open) == "(")? + 1;
        let end = (start..all.end).find(|&at| tree.kind(at) != Some(TokenKind::Quoted))?;
        (start < end).then_some(start..end)
    })
}

/// What stands between the quotes if these literals are written as one ordinary literal.
pub(super) fn joined<'a>(literals: impl Iterator<Item = &'a str>) -> String {
    let content = |literal: &str| {
        let (prefix, rest) = literal.split_once('"').unwrap_or_default();
        let quoted = rest.rsplit_once('"').unwrap_or_default().0;
        if !prefix.ends_with('R') {
            return quoted.replace("\\\n", "");
        }
        let raw = quoted.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')).unwrap_or_default().0;
        raw.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
    };
    literals.map(content).collect()
}

/// `text` is as `joined` gives it, so a line ends at the two characters `\n`.
pub(super) fn with_comments_replaced(text: &str, replacement: impl Fn(&str) -> String) -> String {
    // Strings and escapes are matched too, so that nothing within them is taken for a comment.
    static PART: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?<comment>//(?:[^\\]|\\[^n])*|/\*.*?(?:\*/|$))|\\"(?:[^\\]|\\[^"n])*\\"|\\."#));
    let replace =
        |part: &Captures| part.name("comment").map_or(part[0].to_owned(), |found| replacement(found.as_str()));
    PART.replace_all(text, replace).into_owned()
}

/// For a comment that the failure needs, as when it holds an operand's number.
pub(super) fn with_words_masked(comment: &str) -> String {
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\.|%[a-z]?\d+|(?<word>\w+)"));
    let mask = |part: &Captures| part.name("word").map_or(part[0].to_owned(), |word| "x".repeat(word.len()));
    PART.replace_all(comment, mask).into_owned()
}

/// An escape, a modifier, or else a name.
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\.|(?:\.|::)\w+|\d\w*|(?<name>[A-Za-z_$][\w$]*)"));

/// The names that the text declares: its labels, registers and variables.
fn declared_names(text: &str) -> Vec<String> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s;{}])([A-Za-z_$][\w$]*)(?:%=)?\s*:(?:[^:]|$)"));
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[\s;{}])\.(?:reg|shared|local|param|global|const)\b[^;]*"));
    let text = text.replace("\\n", " ").replace("\\t", " ");
    let declarations = DECLARATION.find_iter(&text).flat_map(|found| WORD.captures_iter(found.as_str()));
    let variables = declarations.filter_map(|word| word.name("name"));
    let labels = LABEL.captures_iter(&text).filter_map(|found| found.get(1));
    variables.chain(labels).map(|name| name.as_str().to_owned()).unique().collect()
}

/// `literal` with its names replaced: those that assembly declares, and those of C++ that it refers to.
pub(super) fn with_names_replaced<'a>(
    literal: &str,
    declared: &[String],
    new_name: impl Fn(&str) -> Option<&'a str>,
) -> String {
    let is_declared = |name: &str| declared.iter().any(|other| other == name);
    let renamed = |found: Match| {
        let (name, before, after) = (found.as_str(), &literal[..found.start()], &literal[found.end()..]);
        // An opcode or a special register can have the name of a variable, as in `add.u32` and `%laneid`.
        if after.starts_with('.') {
            return None;
        }
        // `.reg .b32 r<2>` declares r0 and r1.
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        match (is_declared(name), is_declared(stem)) {
            (false, true) => Some(format!("{}{}", new_name(stem)?, &name[stem.len()..])),
            (false, false) if before.ends_with('%') => None,
            _ => new_name(name).map(String::from),
        }
    };
    let replace = |word: &Captures| word.name("name").and_then(renamed).unwrap_or_else(|| word[0].to_owned());
    WORD.replace_all(literal, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_found_across_literals_of_every_kind() {
        let literals = [
            r#""a; // one; \\n still""#,
            r#"" two\n""#,
            "R\"x(b; /* \"three\n */ c; // four\n)x\"",
            r#"".pragma \"//\";""#,
        ];
        let text = with_comments_replaced(&joined(literals.into_iter()), |_| "#".into());
        assert_eq!(text, r#"a; #\nb; # c; #\n.pragma \"//\";"#);
        assert_eq!(with_words_masked(r"// pay\t%3 day"), r"// xxx\t%3 xxx");
    }

    #[test]
    fn declared_names_are_replaced_and_opcodes_are_not() {
        let text = r"{\n\t.reg .b32 add, %%wage<2>;\nretry%=: add.u32 add, %%wage1, 0x1f, %%laneid; ld.shared::cta.u32 %0, [pay]; bra retry%=; }";
        assert_eq!(declared_names(text), ["add", "wage", "retry"]);
        let renamed = with_names_replaced(text, &declared_names(text), |name| {
            ["laneid", "add", "wage", "retry", "pay", "cta", "x1f"].contains(&name).then_some("z")
        });
        assert_eq!(
            renamed,
            r"{\n\t.reg .b32 z, %%z<2>;\nz%=: add.u32 z, %%z1, 0x1f, %%laneid; ld.shared::cta.u32 %0, [z]; bra z%=; }"
        );
    }
}
