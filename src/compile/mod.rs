//! Runs nvcc, whole or stage by stage, and turns its end into a verdict. Nothing else starts a compiler.

mod arguments;
mod case;
mod classify;
mod command;
mod confine;
mod diagnostics;
mod driver;
mod fast;
pub mod gpu;
mod host;
mod judge;
pub mod nvrtc;
mod outputs;
mod plan;
mod prelude;
mod process;
mod program;
mod runner;
mod scratch;
mod signature;
mod verdict;

pub use arguments::{Argument, Arguments};
pub use case::{Case, Recipe};
pub use classify::{Evidence, classify};
pub use command::{UserCommand, read_text};
pub use confine::Confinement;
pub use diagnostics::{Diagnostic, diagnostics};
pub use driver::Driver;
pub use fast::{Extent, FastPath};
pub use host::{Scrutiny, host_compiler_version, run_on_host};
pub use plan::Plan;
pub use process::{Death, End, Frame, Outcome, Process};
pub use runner::{Interrupted, Limits, Runner, Stop, cpu_time};
pub use scratch::{DiskFull, Workspace, free_bytes};
pub use signature::normalize;
pub use verdict::{Compiled, Failure, Kind, Phase, Stage, Verdict};
