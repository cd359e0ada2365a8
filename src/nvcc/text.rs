//! Users' files as text.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::syntax::{Language, TokenKind, pieces};

/// Real preprocessed files reach 12 MB.
const MAX_FILE_BYTES: u64 = 256 << 20;
const TYPOGRAPHIC: [char; 7] = ['‘', '’', '“', '”', '–', '—', '\u{a0}'];

/// With line ends as compilers understand them. Bytes that are not UTF-8 become U+FFFD.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(read_verbatim(path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// For a file whose line ends may be what matters.
pub fn read_verbatim(path: &Path) -> Result<String> {
    check_size(path)?;
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// All of standard input.
pub fn read_piped() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the input is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn check_size(path: &Path) -> Result<()> {
    let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(metadata.is_file(), "{} is not a file", path.display());
    ensure!(
        metadata.len() <= MAX_FILE_BYTES,
        "{} is larger than the limit of {} MiB",
        path.display(),
        MAX_FILE_BYTES >> 20
    );
    Ok(())
}

pub fn check_typography(text: &str) -> Result<()> {
    let found = text.matches(TYPOGRAPHIC).next().unwrap_or_default();
    ensure!(
        found.is_empty(),
        "`{found}` is a typographic quote, dash or space, as web pages put in; retype it in ASCII"
    );
    Ok(())
}

/// Takes text that was read as UTF-8, in which UTF-16 has a NUL in place of every other character.
pub fn check_encoding(name: &str, text: &str) -> Result<()> {
    let start: Vec<char> = text.trim_start_matches('\u{fffd}').chars().take(8).collect();
    let is_wide = start.len() > 3 && start.chunks_exact(2).all(|pair| (pair[0] == '\0') != (pair[1] == '\0'));
    ensure!(!is_wide, "{name} is saved as UTF-16, which nvcc cannot read on Linux; save it as UTF-8");
    Ok(())
}

/// Both checks for a source file. Its comments and strings may hold anything.
pub fn check_source_typography(path: &Path) -> Result<()> {
    let (text, mut line) = (read_text(path)?, 1);
    check_encoding(&path.to_string_lossy(), &text)?;
    for (kind, piece) in pieces(&text, Language::Cpp) {
        if matches!(kind, TokenKind::Word | TokenKind::Directive) {
            check_typography(piece).with_context(|| format!("{}:{line}", path.display()))?;
        }
        line += piece.matches('\n').count();
    }
    Ok(())
}
