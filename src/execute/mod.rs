//! Runs a kernel.

pub mod gpu;
