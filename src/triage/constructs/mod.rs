//! The features of the language that a case uses, whatever its names and their order.

mod cpp;
mod ptx;
mod title;

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::syntax::{Language, Source, TokenKind, pieces};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Constructs {
    /// Those that few programs have, such as `bit-field` or `PTX st.async`.
    pub unusual: BTreeSet<String>,
    /// The unusual ones that hardly any program has, such as `lambda in decltype`.
    pub rare: BTreeSet<String>,
    /// Those that any trigger may need around it, such as `struct` or `PTX mov`.
    pub common: BTreeSet<String>,
}

impl Constructs {
    pub fn of(sources: &[Source]) -> Self {
        let all = sources.iter().flat_map(occurrences).collect_vec();
        let names = |wanted: &[Rarity]| {
            all.iter().filter(|found| wanted.contains(&found.rarity)).map(|found| found.name.clone()).collect()
        };
        Self {
            unusual: names(&[Rarity::Unusual, Rarity::Rare]),
            rare: names(&[Rarity::Rare]),
            common: names(&[Rarity::Common]),
        }
    }

    /// What sets a reduced case apart: its unusual constructs, or the common ones if it has no others.
    pub fn needed(&self) -> &BTreeSet<String> {
        if self.unusual.is_empty() { &self.common } else { &self.unusual }
    }

    /// Whether `other` has all that this reduced case needs.
    pub fn are_in(&self, other: &Self) -> bool {
        self.needed().iter().all(|name| other.unusual.contains(name) || other.common.contains(name))
    }

    /// Whether one reduced case needs all that the other does, or they share half of their needs.
    pub fn overlap(&self, other: &Self) -> bool {
        let (own, others) = (self.needed(), other.needed());
        let shared = own.intersection(others).count();
        shared == own.len().min(others.len()) || 2 * shared >= own.union(others).count()
    }

    pub fn shared_with(&self, other: &Self) -> Self {
        Self {
            unusual: &self.unusual & &other.unusual,
            rare: &self.rare & &other.rare,
            common: &self.common & &other.common,
        }
    }

    /// A PTX instruction says far more about a failure than a keyword of C++ does, and can be taken out exactly.
    pub fn are_instructions(&self) -> bool {
        !self.unusual.is_empty() && self.unusual.iter().all(|name| name.starts_with(ptx::PREFIX))
    }

    /// The sources without the statements and declarations that use one of the needed constructs: the one that they
    /// use least. `None` if none is written in them.
    pub fn taken_out_of(&self, sources: &[Source]) -> Option<Vec<Source>> {
        let found = sources.iter().map(occurrences).collect_vec();
        let counts = found.iter().flatten().counts_by(|occurrence| &occurrence.name);
        let rarest = self.needed().iter().filter(|name| counts.contains_key(name)).min_by_key(|name| counts[name])?;
        let without = |(source, found): (&Source, &Vec<Occurrence>)| {
            let words = words_of(&source.text, source.language());
            let unwanted = found.iter().filter(|occurrence| occurrence.name == *rarest);
            let (mut text, mut copied) = (String::new(), 0);
            let ranges = unwanted.map(|occurrence| statement_around(&words, occurrence.at, source.language()));
            for range in ranges.sorted_by_key(|range| range.start) {
                text += &source.text[copied..range.start.max(copied)];
                copied = copied.max(range.end);
            }
            Source::new(&source.name, text + &source.text[copied..])
        };
        Some(sources.iter().zip(&found).map(without).collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Rarity {
    Common,
    Unusual,
    Rare,
}

impl Rarity {
    fn common_if(is_common: bool) -> Self {
        if is_common { Self::Common } else { Self::Unusual }
    }
}

struct Occurrence {
    name: String,
    rarity: Rarity,
    /// The position of its first word.
    at: usize,
}

/// A token, and where it starts in its text.
#[derive(Clone, Copy)]
struct Word<'a> {
    kind: TokenKind,
    text: &'a str,
    offset: usize,
}

fn words_of(text: &str, language: Language) -> Vec<Word<'_>> {
    let all = pieces(text, language).scan(0, |offset, (kind, text)| {
        let word = Word { kind, text, offset: *offset };
        *offset += text.len();
        Some(word)
    });
    all.filter(|word| word.kind != TokenKind::Space).collect()
}

fn occurrences(source: &Source) -> Vec<Occurrence> {
    let words = words_of(&source.text, source.language());
    match source.language() {
        Language::Ptx => ptx::occurrences(&words),
        _ => cpp::occurrences(&words),
    }
}

/// The bytes of the innermost statement or declaration that holds a word. It is a guess, which a compile then checks.
fn statement_around(words: &[Word], at: usize, language: Language) -> Range<usize> {
    // A `}` ends a statement, unless what follows goes on with it. In PTX, a `{` inside a statement opens operands.
    let ends_statement = |position: usize| match words[position].text {
        ";" => true,
        "}" => words.get(position + 1).is_none_or(|next| next.kind != TokenKind::Punctuation || next.text == "@"),
        _ => words[position].kind == TokenKind::Directive,
    };
    let (mut start, mut depth) = (at, 0);
    while start > 0 && !(depth == 0 && (ends_statement(start - 1) || words[start - 1].text == "{")) {
        start -= 1;
        depth += i32::from(words[start].text == "}") - i32::from(words[start].text == "{");
    }
    if language == Language::Ptx {
        start += words[start..at].iter().rposition(|word| word.text == ":").map_or(0, |label| label + 1);
    }
    let (mut end, mut depth) = (at, 0);
    loop {
        depth += i32::from(words[end].text == "{") - i32::from(words[end].text == "}");
        let is_last = words.get(end + 1).is_none_or(|next| depth <= 0 && next.text == "}");
        if is_last || depth <= 0 && ends_statement(end) {
            return words[start].offset..words[end].offset + words[end].text.len();
        }
        end += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(name: &str, text: &str) -> Constructs {
        Constructs::of(&[Source::new(name, text)])
    }

    #[test]
    fn unusual_constructs_are_named_and_users_names_are_not() {
        for (text, expected) in [
            ("struct A { const int c; }; __constant__ A a{1};", "const or reference member, device variable"),
            ("using A = decltype([] {}); int b[2]; int c = b[0];", "decltype, lambda in decltype"),
            ("void f() { [m = 1] __device__ {}; }", "extended lambda, lambda capture"),
            (
                "struct A { ~A(); int &r; }; void f() { ({ ~1; }); }",
                "const or reference member, destructor, statement expression",
            ),
            ("union { int a : 1; }; __device__ int f(const int b);", "bit-field, union, unnamed class"),
            ("void f(A c) { auto [d, e] = c; __builtin_trap(); }", "__builtin_trap, structured binding"),
            (
                "void f() { asm(\"{ .reg .b32 r;\\n\\t@p st.async.gpu.u32 [%0], r; }\" :: \"l\"(0)); }",
                "PTX st.async, asm",
            ),
        ] {
            assert_eq!(of("a.cu", text).unusual.iter().join(", "), expected, "{text}");
        }
    }

    #[test]
    fn instructions_lose_their_types_spaces_and_orderings() {
        let body = "L: @!p atom.relaxed.gpu.shared::cta.cas.b16 h, [r], 0, 0; st.v2.b32 [d], {r0, r1}; \
                    mbarrier.arrive_drop.noComplete.b64 d1, [d0], r1;";
        let found = of("a.ptx", &format!(".version 9.0\n.global .b32 t[2] = {{x, y}};\n.entry k {{ {body} }}"));
        assert_eq!(found.unusual.iter().join(", "), "PTX atom, PTX mbarrier.arrive_drop");
        assert!(found.common.contains("PTX st") && found.are_instructions());
    }

    #[test]
    fn taking_out_removes_whole_statements_and_leaves_the_rest() {
        for (name, needs, text, rest) in [
            ("a.cu", "decltype([]{})", "void f() { g(); h(decltype([] {}){}); } int b;", "void f() { g();  } int b;"),
            ("a.cu", "union", "void f() {} union A { int a; }; int b;", "void f() {}  int b;"),
            ("a.ptx", "st.async [d];", ".entry k { L: @p st.async.v2 [d], {a, b}; ret; }", ".entry k { L:  ret; }"),
        ] {
            assert_eq!(of(name, needs).taken_out_of(&[Source::new(name, text)]).unwrap()[0].text, rest);
        }
        assert_eq!(of("a.cu", "union").taken_out_of(&[Source::new("a.cu", "int a;")]), None);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_text_gets_shorter_when_its_own_constructs_are_taken_out(
            text in r#"([\[\]{}();:<>,=~@&é"]|asm|struct|const|auto|__device__|decltype|st\.async|\.reg| |\n|#){0,30}"#,
            is_ptx: bool,
        ) {
            let sources = [Source::new(if is_ptx { "a.ptx" } else { "a.cu" }, &text)];
            let rest = Constructs::of(&sources).taken_out_of(&sources);
            proptest::prop_assert!(rest.is_none_or(|rest| rest[0].text.len() < text.len()));
        }
    }
}
