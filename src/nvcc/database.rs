//! A compile_commands.json.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::call::CommandLine;
use super::command::own_variable;
use super::{UserCommand, read_text};

pub const FILE_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
pub struct DatabaseEntry {
    pub directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl DatabaseEntry {
    pub fn command_line(&self) -> Result<CommandLine> {
        match &self.arguments {
            Some(words) => CommandLine::of_words(words),
            None => CommandLine::parse(self.command.as_deref().unwrap_or_default(), &own_variable),
        }
    }
}

/// From the file, or from the one in this folder. The entries' folders are absolute.
pub fn read(database: &Path) -> Result<Vec<DatabaseEntry>> {
    let database = if database.is_dir() { database.join(FILE_NAME) } else { database.to_owned() };
    let entries: Vec<DatabaseEntry> = serde_json::from_str(&read_text(&database)?)
        .with_context(|| format!("{} is no compilation database", database.display()))?;
    let base = std::path::absolute(&database)?.with_file_name("");
    Ok(entries.into_iter().map(|entry| DatabaseEntry { directory: base.join(entry.directory), ..entry }).collect())
}

impl UserCommand {
    /// The entry for `file` in a compile_commands.json.
    pub fn from_database(database: &Path, file: &Path) -> Result<Self> {
        let entries = read(database)?;
        let wanted = file.canonicalize().with_context(|| format!("cannot read {}", file.display()))?;
        let entry = entries
            .iter()
            .find(|entry| entry.directory.join(&entry.file).canonicalize().is_ok_and(|path| path == wanted))
            .with_context(|| format!("{} has no entry for {}", database.display(), file.display()))?;
        Self::of(entry.command_line()?, &entry.directory)
    }
}
