//! Runs PTX on the CPU, as the ISA manual defines it.
//!
//! It gives only results that every GPU must give. Where the manual leaves a choice that reaches the result, or has an
//! instruction that is not implemented here, it gives up.

mod decoder;
mod ieee;
mod instructions;
mod loops;
mod machine;
mod memory;
mod module;
mod parser;
#[cfg(test)]
mod tests;
mod thread;
mod value;

use serde::{Deserialize, Serialize};

pub use module::Module;

use super::{Launch, Outputs};

pub type Evaluation<T> = Result<T, GaveUp>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum GaveUp {
    #[strum(to_string = "it does not know {0}")]
    Unknown(String),
    #[strum(to_string = "the result depends on a value that is unset, or that the manual leaves open")]
    Unspecified,
    #[strum(to_string = "an address is out of bounds or misaligned")]
    BadAddress,
    #[strum(to_string = "threads race for a place in memory")]
    Race,
    #[strum(to_string = "threads do not meet at a barrier or warp instruction")]
    Divergence,
    #[strum(to_string = "a thread takes too many steps or too much stack")]
    Limit,
}

/// What must be specified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// Only what decides a branch, an address or an output. A compiler copies padding, and computes ahead of need.
    Results,
    /// Also, no register is read before it is set.
    Operands,
}

impl Module {
    /// Takes PTX that ptxas accepts, and does not check it again.
    pub fn parse(text: &str) -> Evaluation<Self> {
        parser::parse(text)
    }

    /// Runs `kernel(inputs, outputs)`.
    pub fn run(&self, kernel: &str, launch: &Launch, strictness: Strictness) -> Evaluation<Outputs> {
        machine::run(self, kernel, launch, strictness)
    }
}
