//! A state that is damaged, old or in use.
