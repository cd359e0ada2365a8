//! The constructs of CUDA C++, as far as tokens and brackets show them.

use super::{Occurrence, Rarity, Word, ptx, words_of};
use crate::syntax::words::{is_asm, is_keyword, is_typeof};
use crate::syntax::{Language, TokenKind};

/// A reduction keeps one or another of these by chance, as the frame around a trigger.
const COMMON_WORDS: &str = "void bool char short int long signed unsigned float double size_t auto struct class \
    template typename const constexpr volatile static inline using typedef namespace public private protected return \
    if else for while do break continue true false this static_cast static_assert std main __global__ __device__ __host__ \
    __constant__ __managed__ __forceinline__ __attribute__";
const DEVICE_MEMORY: [&str; 3] = ["__device__", "__constant__", "__managed__"];
/// Either takes the default constructor from its class.
const NEEDS_INITIALIZER: &str = "const or reference member";
/// How far to look for the rest of a construct, which keeps the time linear on any text.
const LOOKAHEAD: usize = 64;

/// What an open bracket belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Scope<'a> {
    Class,
    Block,
    Subscript,
    /// The operand of a keyword such as `decltype` or `asm`.
    Operand(&'a str),
    Parentheses,
}

struct Scanner<'a> {
    words: &'a [Word<'a>],
    scopes: Vec<Scope<'a>>,
    at: usize,
    found: Vec<Occurrence>,
}

pub(super) fn occurrences(words: &[Word]) -> Vec<Occurrence> {
    let mut scanner = Scanner { words, scopes: Vec::new(), at: 0, found: Vec::new() };
    for (at, word) in words.iter().enumerate() {
        scanner.at = at;
        match word.kind {
            TokenKind::Word => scanner.word(word.text),
            TokenKind::Punctuation => scanner.punctuation(word.text),
            TokenKind::Quoted => scanner.literal(word.text),
            TokenKind::Directive => scanner.directive(word.text),
            _ => {}
        }
    }
    scanner.found
}

/// One name for each group of spellings.
fn canonical(word: &str) -> &str {
    match word {
        "class" => "struct",
        "typedef" => "using",
        "__int128_t" | "__uint128_t" => "__int128",
        _ if is_typeof(word) && word != "__underlying_type" => "decltype",
        _ if is_asm(word) => "asm",
        _ => word,
    }
}

impl<'a> Scanner<'a> {
    fn note(&mut self, name: impl Into<String>, rarity: Rarity) {
        self.found.push(Occurrence { name: name.into(), rarity, at: self.at });
    }

    fn unusual(&mut self, name: impl Into<String>) {
        self.note(name, Rarity::Unusual);
    }

    /// Empty beyond the ends of the text.
    fn near(&self, distance: isize) -> &'a str {
        self.at.checked_add_signed(distance).and_then(|at| self.words.get(at)).map_or("", |word| word.text)
    }

    fn is_name(&self, distance: isize) -> bool {
        let text = self.near(distance);
        text.starts_with(|first: char| first.is_alphabetic() || first == '_') && !is_keyword(text)
    }

    fn ahead(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.words[self.at + 1..].iter().take(LOOKAHEAD).map(|word| word.text)
    }

    /// The earlier words of this declaration, nearest first.
    fn behind(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let earlier = self.words[..self.at].iter().rev().take(LOOKAHEAD).map(|word| word.text);
        earlier.take_while(|text| !matches!(*text, ";" | "{" | "}"))
    }

    fn declares_variable(&self) -> bool {
        let end = self.ahead().find(|text| matches!(*text, "(" | ";" | "=" | "{" | "[" | "operator"));
        !matches!(end, Some("(" | "operator") | None) && !self.behind().any(|text| matches!(text, "(" | "]"))
    }

    fn declares_member(&self) -> bool {
        self.scopes.last() == Some(&Scope::Class)
            && self.declares_variable()
            && !self.behind().any(|text| matches!(text, "static" | "using" | "typedef" | "="))
    }

    fn word(&mut self, word: &'a str) {
        // The minimizer renames whatever it can to a letter and a number, so any other name is the compiler's own.
        let is_renamed = word.chars().skip(1).all(|rest| rest.is_ascii_digit());
        if !word.is_ascii() || word.contains('\\') {
            self.note("name beyond ASCII", Rarity::Rare);
        } else if !is_renamed {
            self.note(canonical(word), Rarity::common_if(COMMON_WORDS.split(' ').any(|common| common == word)));
        }
        match (word, self.near(1)) {
            ("struct" | "class" | "union" | "enum", "{") => self.unusual("unnamed class"),
            ("auto", _) if self.near(-1) == "<" => self.note("auto template parameter", Rarity::Common),
            ("const", _) if self.declares_member() => self.unusual(NEEDS_INITIALIZER),
            _ if DEVICE_MEMORY.contains(&word) && self.declares_variable() => self.unusual("device variable"),
            _ => {}
        }
    }

    fn punctuation(&mut self, text: &'a str) {
        let is_in_class = self.scopes.last() == Some(&Scope::Class);
        match (text, self.near(1)) {
            ("(", next) => {
                if next == "{" && !self.is_name(-1) {
                    self.unusual("statement expression");
                }
                let keyword = canonical(self.near(if self.near(-1).contains("volatile") { -2 } else { -1 }));
                let takes_operand = matches!(keyword, "decltype" | "sizeof" | "noexcept" | "requires" | "asm");
                self.scopes.push(if takes_operand { Scope::Operand(keyword) } else { Scope::Parentheses });
            }
            ("[", _) => self.square_bracket(),
            ("{", _) => self.brace(),
            (")" | "]" | "}", _) => drop(self.scopes.pop()),
            ("~", _) if is_in_class || self.near(-1) == "::" => self.unusual("destructor"),
            ("::", "*") => self.unusual("pointer to member"),
            ("&", _) if self.declares_member() => self.unusual(NEEDS_INITIALIZER),
            (":", _) if is_in_class && self.near(1).starts_with(|first: char| first.is_ascii_digit()) => {
                self.unusual("bit-field")
            }
            ("...", _) => self.unusual("ellipsis"),
            ("<=>", _) => self.unusual(text),
            ("<<<" | "*" | "&" | "&&" | "?", _) => self.note(text, Rarity::Common),
            _ => {}
        }
    }

    fn brace(&mut self) {
        let header: Vec<&str> = self.behind().collect();
        // In `template <class T>` the keyword introduces a parameter.
        let is_class_key = |at: &usize| {
            matches!(header[*at], "struct" | "class" | "union") && !matches!(header.get(at + 1), Some(&("<" | ",")))
        };
        let is_class = (0..header.len()).find(is_class_key).is_some() && !matches!(self.near(-1), ")" | "=" | "]");
        if self.near(-2) == "<" {
            self.unusual("class value as template argument");
        }
        self.scopes.push(match self.near(-1) {
            "requires" => Scope::Operand("requires"),
            _ if is_class => Scope::Class,
            _ => Scope::Block,
        });
    }

    fn square_bracket(&mut self) {
        let before = self.near(-1);
        let follows_operand = self.is_name(-1)
            || matches!(before, ")" | "]" | "[" | ">" | "*" | "&")
            || before.starts_with(|first: char| first.is_ascii_digit() || first == '"')
            || is_keyword(before) && before != "return";
        if before == "auto" || before == "&" && self.near(-2) == "auto" {
            self.unusual("structured binding");
        } else if follows_operand {
            self.note("[]", Rarity::Common);
        } else if self.near(1) != "[" {
            self.lambda();
        }
        self.scopes.push(Scope::Subscript);
    }

    fn lambda(&mut self) {
        self.note("lambda", Rarity::Common);
        if self.near(1) != "]" {
            self.unusual("lambda capture");
        }
        let header: Vec<&str> = self.ahead().skip_while(|text| *text != "]").take_while(|text| *text != "{").collect();
        if header.contains(&"__device__") {
            self.unusual("extended lambda");
        }
        if header.contains(&"auto") || header.get(1) == Some(&"<") {
            self.unusual("generic lambda");
        }
        let place = match self.scopes.iter().rev().find(|scope| **scope != Scope::Parentheses) {
            _ if self.near(-1) == "<" => "template argument",
            Some(Scope::Operand(keyword)) => keyword,
            Some(Scope::Subscript) => "subscript",
            Some(Scope::Class) => "member declaration",
            _ => return,
        };
        self.note(format!("lambda in {place}"), Rarity::Rare);
    }

    fn literal(&mut self, text: &str) {
        let is_template = self.scopes.last() == Some(&Scope::Operand("asm")) && self.near(1) != "(";
        if !is_template {
            return self.note("string", Rarity::Common);
        }
        // A template may be split into several strings anywhere between its instructions.
        let assembly = text.trim_matches('"').replace("\\n", "\n").replace("\\t", " ");
        let instructions = ptx::occurrences(&words_of(&assembly, Language::Ptx));
        self.found.extend(instructions.into_iter().map(|found| Occurrence { at: self.at, ..found }));
    }

    fn directive(&mut self, line: &str) {
        let mut words =
            line.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
        if let (Some("pragma"), Some(name)) = (words.next(), words.next()) {
            self.unusual(format!("#pragma {name}"));
        }
    }
}
