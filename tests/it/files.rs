//! No command replaces or removes a file of the user's.
