//! The best case of a reduction so far, from which the same command goes on.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::syntax::{Origins, Source, count_tokens};

pub(super) const CHECKPOINT: &str = ".ciccada-progress.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// Stands for the input, so that only a run on the same one resumes.
    pub fingerprint: u64,
    /// The smallest case so far.
    pub sources: Vec<Source>,
    /// A larger case that came after it. The reduction of a hang backs up when its short time limit has misled it,
    /// so the smallest case may turn out not to fail, and then the work since is not lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    latest: Vec<Source>,
    /// Those of `sources` and then of `latest`, which a source does not store by itself.
    #[serde(default)]
    origins: Vec<Origins>,
}

impl Checkpoint {
    pub fn new(fingerprint: u64) -> Self {
        Self { fingerprint, ..Self::default() }
    }

    pub fn read(folder: &Path) -> Option<Self> {
        let mut read: Self = serde_json::from_slice(&std::fs::read(folder.join(CHECKPOINT)).ok()?).ok()?;
        for (source, origins) in read.sources.iter_mut().chain(&mut read.latest).zip(&read.origins) {
            source.origins = origins.clone();
        }
        Some(read)
    }

    pub fn file(&self) -> Result<Source> {
        Ok(Source::new(CHECKPOINT, serde_json::to_string(self)?))
    }

    /// A larger case never takes the place of the smallest.
    pub fn add(&mut self, sources: &[Source]) {
        let is_larger_by = |size: fn(&str) -> usize| {
            let total = |sources: &[Source]| sources.iter().map(|source| size(&source.text)).sum::<usize>();
            total(sources) > total(&self.sources)
        };
        // Bytes come first, since counting the tokens of a large case takes a while.
        if !self.sources.is_empty() && is_larger_by(str::len) && is_larger_by(count_tokens) {
            self.latest = sources.to_vec();
        } else {
            self.sources = sources.to_vec();
            self.latest.clear();
        }
        self.origins = self.sources.iter().chain(&self.latest).map(|source| source.origins.clone()).collect();
    }

    /// The cases to go on from, the best first.
    pub fn into_cases(self) -> Vec<Vec<Source>> {
        [self.sources, self.latest].into_iter().filter(|sources| !sources.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::minimize::{Edit, sources_of, tokens_of};
    use crate::syntax::as_input;

    #[test]
    fn a_resumed_case_still_knows_where_its_tokens_came_from() {
        let input = as_input(tokens_of(&[Source::new("a.cu", "int a; int b;")]));
        let (folder, mut checkpoint) = (tempfile::tempdir().unwrap(), Checkpoint::new(1));
        checkpoint.add(&sources_of(&Edit::delete(1..4).and(Edit::write(4..5, "long")).apply(&input)));
        std::fs::write(folder.path().join(CHECKPOINT), checkpoint.file().unwrap().text).unwrap();
        let resumed = tokens_of(&Checkpoint::read(folder.path()).unwrap().sources);
        assert_eq!(resumed.iter().map(|token| token.origin).collect::<Vec<_>>(), [0, 0, 5, 6]);
    }
}
