//! From a failure to all that its report says: confirmed, shrunk, and tried on other flags,
//! architectures and releases.

mod analysis;
mod constructs;
mod control;
mod difference;
mod matrix;
mod pipeline;
mod prepare;
mod ptx;
mod reduction;
mod replay;
mod reproduce;
mod search;
mod shrink;
mod trigger;
mod validity;
mod witnesses;
pub mod wrong_code;

use std::sync::Arc;

pub use analysis::{Analysis, Cell, Control, Outcome, Trial, Validity};
pub use constructs::Constructs;
pub use difference::{isolate_flags, isolate_source};
pub use pipeline::{InputOrigin, Minimized};
pub use prepare::{Prepared, Start};
pub use reduction::OnlySlow;
pub use replay::{Replayed, replay};
pub use reproduce::{Confirmed, Effort, Reproduced};
pub use search::Search;
pub use trigger::{Attribution, Trigger};

use crate::failure::Compiler;
use crate::nvcc::{Driver, FastPath};
use crate::process::Runner;

/// The means of one investigation.
#[derive(Clone, Copy)]
pub struct Lab<'a> {
    /// The toolkit that fails.
    pub fast: &'a FastPath,
    /// The toolkits of the matrix; none to leave it out.
    pub matrix: &'a [Arc<FastPath>],
    /// The toolkits that a failure may be compared with.
    pub references: &'a [Arc<FastPath>],
    pub runner: &'a Runner,
    pub jobs: usize,
}

impl<'a> Lab<'a> {
    /// With one job and no other toolkit.
    pub fn new(fast: &'a FastPath, runner: &'a Runner) -> Self {
        Self { fast, matrix: &[], references: &[], runner, jobs: 1 }
    }

    /// The real nvcc.
    pub fn compiler(self) -> Compiler<'a> {
        Compiler { fast: self.fast, runner: self.runner, references: self.references, extent: None, jobs: self.jobs }
    }

    pub fn driver(self) -> Driver<'a> {
        self.fast.driver(self.runner)
    }
}
