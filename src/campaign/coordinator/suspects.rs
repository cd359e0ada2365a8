//! Keeps a job that kills this process from doing so at every restart.

use std::time::Instant;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::Coordinator;
use super::disk::unless_full;
use crate::campaign::job::{MOST_STARTS, PROBATION, SUSPICIOUS_STARTS};
use crate::store::{STARTS, Store};

pub(super) struct Suspects {
    tickets: FxHashSet<String>,
    since: Instant,
}

impl Suspects {
    pub fn load(store: &Store) -> Result<Self> {
        let all = store.keys(&STARTS, "")?.into_iter().zip(store.all(&STARTS)?);
        let suspects = all.filter(|(_, starts)| (SUSPICIOUS_STARTS..MOST_STARTS).contains(starts));
        Ok(Self { tickets: suspects.map(|(ticket, _)| ticket).collect(), since: Instant::now() })
    }

    /// Suspects go one at a time, so that the guilty one takes no other with it.
    pub fn must_wait(&self, ticket: &str, leased: &FxHashSet<String>) -> bool {
        self.tickets.contains(ticket) && (self.since.elapsed() < PROBATION || !self.tickets.is_disjoint(leased))
    }
}

impl Coordinator {
    /// Notes that a job is begun, and gives the number of earlier beginnings that came to no end.
    pub fn note_start(&self, ticket: &str) -> Result<u32> {
        let noted = self.store.change(|changes| {
            let earlier = changes.get(&STARTS, ticket)?.unwrap_or(0);
            changes.put(&STARTS, ticket, &(earlier + 1))?;
            Ok(earlier)
        });
        Ok(unless_full(noted)?.unwrap_or(0))
    }

    /// For a job that was stopped with this process alive.
    pub fn forget_starts(&self, ticket: &str) -> Result<()> {
        let forgotten = self.store.change(|changes| {
            changes.remove(&STARTS, ticket);
            Ok(())
        });
        unless_full(forgotten).map(drop)
    }
}
