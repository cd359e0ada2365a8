//! nvcc's command lines and plans, and two ways to run them: whole, or stage by stage. Nothing else starts a compiler.

mod arguments;
mod bench;
mod call;
mod case;
mod command;
mod driver;
mod fast;
mod generated;
mod host;
mod judge;
mod log;
pub mod nvrtc;
mod outputs;
mod plan;
mod prelude;
mod program;
mod script;
mod shell;
mod text;

pub use arguments::{Argument, Arguments};
pub use case::{Case, Recipe};
pub use command::{UserCommand, read_steps};
pub use driver::{Driver, limits_for};
pub use fast::{Extent, FastPath};
pub use host::{HostCheck, clang, host_compiler_version, run_on_host, without_launches};
pub use log::Log;
pub use plan::Plan;
pub use prelude::FILE as PRELUDE_FILE;
pub use program::Program;
pub use script::{quoted, shell_lines};
pub use text::{check_source_typography, check_typography, read_text, read_verbatim};
