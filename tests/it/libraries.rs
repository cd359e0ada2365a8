//! Failures whose trigger is inside a real library.
