//! Steps that need more than a yes or no for one edit: they read diagnostics, or take detours.

mod anonymize;
mod entry;
mod instantiations;
mod kernels;
mod sever;
mod slicing;

pub(super) use slicing::{deleting_dead, pinned_items};
