//! Compares what a defined program computes under several builds, and shrinks a mismatch.

mod builds;
mod checker;
mod mismatch;

pub use builds::{Build, Builder, Builds, Built, RealBuilder, host_values};
pub use checker::{Checker, Comparison};
pub use mismatch::Mismatch;
