//! Each thread's folder, and the forked tools that stand ready in it.

use std::cell::RefCell;

use anyhow::Result;
use lru::LruCache;

use crate::process::{Outcome, Process, Runner, Snapshot, Workspace, lru};

thread_local! {
    static BENCH: RefCell<Option<Bench>> = const { RefCell::new(None) };
}

pub struct Bench {
    /// A command is noted when it first runs, and gets a snapshot when it comes again.
    snapshots: LruCache<Process, Readiness>,
    pub workspace: Workspace,
    is_confined: bool,
}

enum Readiness {
    SeenOnce,
    Ready(Box<Snapshot>),
    CannotBeForked,
}

impl Bench {
    pub fn put_away() {
        BENCH.take();
    }

    pub fn with<T>(runner: &Runner, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let is_confined = runner.confinement.is_some();
        let mut bench = match BENCH.take().filter(|bench| bench.is_confined == is_confined) {
            Some(bench) => bench,
            None => Self { snapshots: lru(10), workspace: Workspace::new()?, is_confined },
        };
        // After an error the snapshots may be dead, so the bench is not put back.
        let result = work(&mut bench)?;
        bench.workspace.clear()?;
        BENCH.set(Some(bench));
        Ok(result)
    }

    pub fn run(&mut self, runner: &Runner, process: Process, input: Option<&str>) -> Result<Outcome> {
        let Some(input) = input else { return runner.run(&process) };
        let Some(readiness) = self.snapshots.get_mut(&process) else {
            self.snapshots.put(process.clone(), Readiness::SeenOnce);
            return runner.run(&process);
        };
        if matches!(readiness, Readiness::SeenOnce) {
            *readiness = Snapshot::take(runner, &process, input)?
                .map_or(Readiness::CannotBeForked, |snapshot| Readiness::Ready(Box::new(snapshot)));
        }
        match readiness {
            Readiness::Ready(snapshot) => snapshot.run(runner),
            _ => runner.run(&process),
        }
    }
}
