//! The units that text is cut into.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Line, Origins, words};

/// A range of token positions.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    Cpp,
    Ptx,
    /// A part of a text, of which only brackets and commas are read.
    Lists,
    /// Anything else: white space is kept as tokens, since it may carry meaning.
    Text,
}

impl Language {
    pub fn of(name: &str) -> Self {
        let extension = Path::new(name).extension().unwrap_or_default();
        match extension.to_ascii_lowercase().to_str().unwrap_or_default() {
            "cu" | "cuh" | "cup" | "c" | "cc" | "cpp" | "cxx" | "c++" | "h" | "hh" | "hpp" | "hxx" | "i" | "ii"
            | "inl" | "hip" => Self::Cpp,
            "ptx" => Self::Ptx,
            _ => Self::Text,
        }
    }
}

/// A file of a case, named relative to the folder in which it is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: String,
    #[serde(skip)]
    pub origins: Origins,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), origins: Origins::default() }
    }

    pub fn language(&self) -> Language {
        Language::of(&self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TokenKind {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    Punctuation,
    /// A whole line that ends at its newline: `#pragma ...`, `.target ...`.
    Directive,
    /// White space or a comment.
    Space,
    /// Opens the file that it names, so that one token list holds a case of several files.
    FileStart,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub text: SmolStr,
    pub kind: TokenKind,
    /// Stays with the token through edits, so that an edit can be moved to a newer text.
    pub id: u32,
    /// Its position in the input of the reduction, through all edits and copies. 0 for a token that an edit made up.
    pub origin: u32,
    /// Only the tokens of the input have it.
    pub line: Option<Arc<Line>>,
    pub space_before: bool,
    pub space_after: bool,
    /// Comes from a toolkit or system header, not from the user's own files.
    pub library: bool,
    /// Comes from any header.
    pub is_included: bool,
    /// Is on the line at which the compiler says that it fails.
    pub is_blamed: bool,
}

impl Token {
    pub fn new(text: &str, kind: TokenKind) -> Self {
        Self {
            text: text.into(),
            kind,
            id: 0,
            origin: 0,
            line: None,
            space_before: true,
            space_after: true,
            library: false,
            is_included: false,
            is_blamed: false,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    /// A word that the language does not reserve.
    pub fn is_identifier(&self) -> bool {
        self.kind == TokenKind::Word && !words::is_keyword(&self.text)
    }
}
