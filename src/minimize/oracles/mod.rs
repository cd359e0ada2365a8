//! The two ways to tell whether a candidate is interesting.

mod compiler;
mod script;
mod validity;

pub use compiler::{Backend, CompilerOracle, Release};
pub use script::ScriptOracle;
