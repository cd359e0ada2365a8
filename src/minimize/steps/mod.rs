//! Steps that need more than a yes or no for one edit: they read diagnostics, or take detours.

mod adopt;
mod anonymize;
mod entries;
mod entry;
mod kernels;
mod repair;
mod sever;
mod slicing;
mod tidy;
