//! Runs independent tests side by side.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use parking_lot::Mutex;

pub fn parallel_map<T: Sync, R: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    run_until(jobs, items, work, |_| false)
}

/// The first item, in order, for which `work` gives something. Later items are not started after it.
pub fn parallel_find<T: Sync, R: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<Option<R>> + Sync,
) -> Result<Option<R>> {
    Ok(run_until(jobs, items, work, Option::is_some)?.into_iter().flatten().next())
}

fn run_until<T: Sync, R: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
    is_enough: impl Fn(&R) -> bool + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let drain = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = items.get(index).map(&work) else { return };
            if result.as_ref().map_or(true, &is_enough) {
                next.fetch_max(items.len(), Ordering::Relaxed);
            }
            results.lock().push((index, result));
        }
    };
    // The calling thread works too, since it already has tools standing ready.
    std::thread::scope(|scope| {
        for _ in 1..jobs.min(items.len()) {
            scope.spawn(drain);
        }
        drain();
    });
    let mut results = results.into_inner();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Two pieces of work, side by side if there are jobs for both.
pub fn join<A, B: Send>(
    jobs: usize,
    first: impl FnOnce() -> Result<A>,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    if jobs < 2 {
        return Ok((first()?, second()?));
    }
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        Ok((first()?, second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}
