//! The instructions and directives of PTX.

use std::sync::LazyLock;

use regex::Regex;

use super::{Occurrence, Rarity, Word};
use crate::syntax::TokenKind;

pub(super) const PREFIX: &str = "PTX ";
/// They bring values to an instruction, and keep its result alive.
const COMMON_INSTRUCTIONS: [&str; 21] = [
    "mov", "ld", "st", "cvt", "cvta", "add", "sub", "mul", "mad", "and", "or", "xor", "not", "shl", "shr", "setp",
    "selp", "bra", "call", "ret", "exit",
];

static COMMON_DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(entry|func|visible|extern|weak|reg|param|global|shared|const|align|ptr|pred|[busf](8|16|32|64))$")
        .expect("a valid pattern")
});
/// Types, shapes, state spaces, orderings, scopes, roundings, comparisons, operators and cache hints. One bug
/// usually shows with several of each.
static VARYING_MODIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^(([busfvxme]|bf|tf|ue)?\d.*|pred|row|col|global|shared.*|local|const|param.*|to|sync|aligned|uni|weak|relaxed",
        r"|acquire|release|acq_rel|volatile|mmio|cta.*|cluster|gpu|sys|r[nzmpa]i?|ftz|noftz|sat|approx|full|lo|hi|wide|cc",
        r"|(eq|ne|lt|le|gt|ge)u?|ls|hs|num|nan|add|min|max|inc|dec|and|or|xor|exch|cas|nc|c[agsv]|lu|w[bt]|L[12]::.*)$",
    ))
    .expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    /// Between `@` and its predicate.
    Guard,
    Declaration,
    /// In operands or an initializer, where braces open no block.
    Values,
}

pub(super) fn occurrences(words: &[Word]) -> Vec<Occurrence> {
    let (mut found, mut place) = (Vec::new(), Place::Start);
    for (at, word) in words.iter().enumerate() {
        let mut note = |name: &str, is_common| {
            found.push(Occurrence { name: format!("{PREFIX}{name}"), rarity: Rarity::common_if(is_common), at })
        };
        let is_word = word.kind == TokenKind::Word;
        place = match (place, word.text) {
            (_, ";") | (Place::Declaration, "{" | "}") => Place::Start,
            (Place::Start, "@") => Place::Guard,
            (Place::Guard, _) if is_word => Place::Start,
            (Place::Declaration, "=") => Place::Values,
            (Place::Start | Place::Declaration, text) if is_word && text.starts_with('.') => {
                for directive in text.split('.').skip(1) {
                    note(&format!(".{directive}"), COMMON_DIRECTIVE.is_match(directive));
                }
                Place::Declaration
            }
            (Place::Start, text) if is_word && words.get(at + 1).is_none_or(|next| next.text != ":") => {
                let mut parts = text.split('.');
                let opcode = parts.next().unwrap_or_default();
                match parts.find(|modifier| !VARYING_MODIFIER.is_match(modifier)) {
                    Some(operation) => note(&format!("{opcode}.{operation}"), false),
                    None => note(opcode, COMMON_INSTRUCTIONS.contains(&opcode)),
                }
                Place::Values
            }
            _ => place,
        };
    }
    found
}
