//! From a failure to all that its report says: confirmed, shrunk, and tried on other flags,
//! architectures and releases.

mod analysis;
mod constructs;
mod control;
mod difference;
mod matrix;
mod others;
mod prepare;
mod ptx;
mod reduction;
mod reproduce;
mod shrink;
mod trigger;
mod witnesses;
pub mod wrong_code;

use std::sync::Arc;

pub use analysis::{Analysis, Cell, Control, Outcome, Trial, Validity};
pub use constructs::Constructs;
pub use difference::{isolate_flags, isolate_source};
pub use prepare::Prepared;
pub use reduction::OnlySlow;
pub use reproduce::{Confirmed, Replayed, Search, replay};
pub use shrink::Shrunk;
pub use trigger::{Attribution, Trigger};

use crate::nvcc::{Driver, FastPath};
use crate::process::Runner;

/// The means of one investigation.
#[derive(Clone, Copy)]
pub struct Lab<'a> {
    /// The toolkit that fails.
    pub fast: &'a FastPath,
    /// The toolkits of the matrix; none to leave it out.
    pub matrix: &'a [Arc<FastPath>],
    pub runner: &'a Runner,
    pub jobs: usize,
}

impl<'a> Lab<'a> {
    pub fn driver(self) -> Driver<'a> {
        self.fast.driver(self.runner)
    }
}
