//! Compares what a kernel with one right answer computes under several builds, and takes a mismatch to a report.

mod builds;
mod mismatch;
mod needs;
mod ptx;
mod reduction;
mod report;

pub use builds::{Assembler, Build, Built, Checker, Test};
pub use mismatch::{Mismatch, Readings};
pub use report::Sorted;
