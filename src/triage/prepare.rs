//! Makes a confirmed failure ready to be reduced.

use std::hash::{Hash, Hasher};
use std::path::Path;

use anyhow::Result;

use super::{Confirmed, Lab, Validity};
use crate::minimize::{gather, gather_as_written};
use crate::nvcc::{Case, Recipe};
use crate::process::Workspace;
use crate::syntax::{Layout, Source, Token, print_files};

/// An input with more tokens is taken to hold library text.
const FROM_LIBRARIES: usize = 5_000;

/// A failure with a case that needs nothing from the user's folders.
#[derive(Clone)]
pub struct Prepared {
    pub confirmed: Confirmed,
    pub tokens: Vec<Token>,
    pub recipe: Recipe,
    pub input: Validity,
    /// What an earlier reduction of it reached.
    pub earlier: Option<Vec<Source>>,
    /// An unfinished result stays with the user, and so need not be anonymized.
    pub is_private: bool,
    /// The sources as they were written, for a failure that preprocessing hides. They still need the user's headers.
    pub(super) as_written: Option<(Vec<Token>, Recipe)>,
}

impl Prepared {
    /// Changes with the command and with any file that it reads.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        (&self.recipe, &self.confirmed.failure.id).hash(&mut hasher);
        self.tokens.iter().for_each(|token| token.text.hash(&mut hasher));
        hasher.finish()
    }

    pub fn original_tokens(&self) -> usize {
        self.tokens.len().saturating_sub(1)
    }

    pub(super) fn is_from_libraries(&self) -> bool {
        self.original_tokens() > FROM_LIBRARIES
    }

    pub(super) fn case(&self) -> Case {
        self.recipe.case(print_files(&self.tokens, Layout::Readable).into_iter().map(|file| file.source).collect())
    }
}

impl Lab<'_> {
    /// `cwd` must stay as it is until the reduction has ended.
    pub fn prepare(self, recipe: &Recipe, cwd: &Path, confirmed: Confirmed, input: Validity) -> Result<Prepared> {
        let as_written = Some(gather_as_written(recipe, cwd, &confirmed.failure)?);
        let (tokens, recipe) = gather(self.driver(), recipe, cwd, &confirmed.failure, &confirmed.compiled.output)?;
        Ok(Prepared { confirmed, tokens, recipe, input, earlier: None, is_private: false, as_written })
    }

    pub fn prepare_case(self, case: &Case, confirmed: Confirmed, input: Validity) -> Result<Prepared> {
        let workspace = Workspace::new()?;
        workspace.write_all(&case.sources)?;
        Ok(Prepared { as_written: None, ..self.prepare(&case.recipe, workspace.path(), confirmed, input)? })
    }
}
