//! The two ways to tell whether a candidate is interesting.

mod compiler;
mod script;
mod validity;

pub use compiler::{CompilerOracle, Release, Witnesses};
pub use script::ScriptOracle;
pub use validity::{DeviceRules, HostWitness};
