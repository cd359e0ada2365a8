//! The best case of a reduction so far, from which the same command goes on.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::syntax::{Source, count_tokens};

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
}

impl Checkpoint {
    pub fn new(fingerprint: u64) -> Self {
        Self { fingerprint, ..Self::default() }
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(CHECKPOINT)).ok()?).ok()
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
    }

    /// The cases to go on from, the best first.
    pub fn into_cases(self) -> Vec<Vec<Source>> {
        [self.sources, self.latest].into_iter().filter(|sources| !sources.is_empty()).collect()
    }
}
