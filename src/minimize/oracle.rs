//! All that the minimizer knows of compilers.

use anyhow::Result;

use crate::syntax::{Source, Xref};
use crate::verdict::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Interesting,
    /// Compiles, or fails in another way.
    Boring,
    /// Has errors, which `Oracle::diagnose` can name.
    Rejected,
}

pub trait Oracle: Sync {
    fn test(&self, sources: &[Source]) -> Result<Answer>;

    /// The answer, with all the errors of rejected sources, from an oracle that has them.
    fn diagnose(&self, sources: &[Source]) -> Result<(Answer, Vec<Diagnostic>)> {
        Ok((self.test(sources)?, Vec::new()))
    }

    /// The compiler's record of declarations, references and instantiations, for each source.
    fn cross_reference(&self, _sources: &[Source]) -> Result<Vec<Xref>> {
        Ok(Vec::new())
    }

    /// What the sources use of the headers that the compiler includes by itself.
    fn implicit_declarations(&self, _sources: &[Source]) -> Result<String> {
        Ok(String::new())
    }

    /// Whether the failure can depend on what the kernels call.
    fn depends_on_kernels(&self) -> bool {
        true
    }
}

impl<F: Fn(&[Source]) -> bool + Sync> Oracle for F {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        Ok(if self(sources) { Answer::Interesting } else { Answer::Boring })
    }
}
