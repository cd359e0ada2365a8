//! Fuzzes NVIDIA's CUDA compiler and minimizes what breaks it.
//!
//! The command line is the supported interface; `docs/architecture.md` explains these modules.
//! Each imports only from those above it here.

pub mod syntax;

pub mod toolkit;

pub mod process;

pub mod verdict;

pub mod nvcc;

pub mod execute;

pub mod failure;

pub mod generate;

pub mod minimize;

pub mod triage;

pub mod advice;

pub mod known;

pub mod store;

pub mod report;

pub mod campaign;

pub mod service;

pub mod cli;
