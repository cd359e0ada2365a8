//! All that the minimizer knows of compilers.

use anyhow::Result;

use crate::compile::Diagnostic;
use crate::syntax::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Interesting,
    /// Compiles, or fails in another way.
    Boring,
    /// Has errors, which `Oracle::explain` can name.
    Rejected,
}

pub trait Oracle: Sync {
    fn test(&self, sources: &[Source]) -> Result<Answer>;

    /// Every error and warning, from an oracle that has them.
    fn explain(&self, _sources: &[Source]) -> Result<Vec<Diagnostic>> {
        Ok(Vec::new())
    }
}

impl<F: Fn(&[Source]) -> bool + Sync> Oracle for F {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        Ok(if self(sources) { Answer::Interesting } else { Answer::Boring })
    }
}
