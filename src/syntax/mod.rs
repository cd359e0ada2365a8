//! C++/CUDA and PTX text as tokens, brackets and declarations.
//!
//! Nothing here knows types or scopes, so every answer is a guess that a compiler checks later.
//! In return it takes any text, and a million tokens in a fraction of a second.

mod brackets;
mod items;
mod lexer;
mod origin;
mod preprocessed;
mod print;
mod references;
mod slice;
mod statements;
mod token;
mod tree;
mod usage;
pub mod words;
mod xref;

pub use brackets::{MAX_NESTING, check_nesting};
pub use items::{Item, ItemKind};
pub use lexer::{count_tokens, lex, lex_cpp, lex_with_offsets, pieces};
pub use origin::{Line, Origins, as_input, lex_file, with_origins_in};
pub use preprocessed::{Preprocessed, after_implicit, mark_blamed_line, without_known_declarations};
pub use print::{Layout, Printed, print, print_files, spell};
pub use references::{Entity, References};
pub use slice::{Extra, Slicer};
pub use statements::{Statement, StatementKind};
pub use token::{Language, Source, Span, Token, TokenKind};
pub use tree::{Parameter, Tree};
pub use xref::{Event, PROBE, Xref, XrefRecord, read_xref};
