//! The two ways to tell whether a candidate is interesting.

mod compiler;
mod script;

pub use compiler::{Backend, CompilerOracle};
pub use script::ScriptOracle;
