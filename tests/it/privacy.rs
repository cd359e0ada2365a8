//! What a report may hold.
