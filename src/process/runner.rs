//! The conditions under which processes run: limits, confinement, and the request to stop.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::ClockId;

use super::{Confinement, cgroup};

/// Each holds for one process, not for the whole tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// CPU time, so that a loaded machine invents no hang.
    pub cpu: Duration,
    /// Resident bytes.
    pub memory: u64,
    /// Wall time in which no process of the run uses the CPU. Passing it is never a finding.
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        // A tool must reach this limit before the kernel kills it at the cgroup's, which all jobs share.
        static MEMORY: LazyLock<u64> = LazyLock::new(|| (cgroup::memory_limit().unwrap_or(u64::MAX) / 2).min(4 << 30));
        Self { cpu: Duration::from_secs(20), memory: *MEMORY, idle: Duration::from_secs(120) }
    }
}

impl Limits {
    /// The same limits, reached after `share` of the way.
    pub fn scaled(self, share: f64) -> Self {
        const NORMAL_MEMORY: u64 = 512 << 20;
        Self {
            cpu: self.cpu.mul_f64(share),
            memory: ((self.memory as f64 * share) as u64).max(NORMAL_MEMORY.min(self.memory)),
            ..self
        }
    }
}

#[derive(Clone, Default)]
pub struct Runner {
    pub limits: Limits,
    pub stop: Stop,
    pub confinement: Option<Arc<Confinement>>,
}

impl Runner {
    pub fn with_limits(&self, limits: Limits) -> Self {
        Self { limits, ..self.clone() }
    }

    pub fn with_stop(&self, stop: Stop) -> Self {
        Self { stop, ..self.clone() }
    }
}

/// A request to stop, shared by its clones. Running processes are killed when it is made.
#[derive(Clone, Default)]
pub struct Stop {
    requested: Arc<AtomicBool>,
    deadline: Option<Instant>,
    outer: Vec<Stop>,
}

impl Stop {
    /// Requested by Ctrl-C and SIGTERM. A second such signal ends the process at once.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        for signal in [libc::SIGINT, libc::SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, stop.requested.clone())?;
            signal_hook::flag::register(signal, stop.requested.clone())?;
        }
        Ok(stop)
    }

    /// Stops when this one does, when asked by itself, or after `time`.
    pub fn within(&self, time: Option<Duration>) -> Self {
        let deadline = time.and_then(|time| Instant::now().checked_add(time));
        Self { requested: Arc::default(), deadline, outer: vec![self.clone()] }
    }

    /// Stops when either does.
    pub fn or(&self, other: &Self) -> Self {
        Self { outer: vec![self.clone(), other.clone()], ..Self::default() }
    }

    /// Stops when this one is asked to, but not when its time is up.
    pub fn without_deadline(&self) -> Self {
        let outer = self.outer.iter().map(Self::without_deadline).collect();
        Self { requested: self.requested.clone(), deadline: None, outer }
    }

    pub fn request(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            || self.outer.iter().any(Self::is_requested)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Interrupted.into()) } else { Ok(()) }
    }

    /// `None` for work that was cut short only because the time was up.
    pub fn unless_late<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is::<Interrupted>() && self.is_requested() => {
                self.without_deadline().check().map(|()| None)
            }
            result => result.map(Some),
        }
    }

    pub async fn requested(&self) {
        while !self.is_requested() {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }
}

/// The error of work that a [`Stop`] cut short.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Used so far by the calling thread.
pub fn thread_cpu_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from)
}

/// Used so far by ciccada and every process that it has waited for.
pub fn cpu_time() -> Duration {
    let usages = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].into_iter().flat_map(getrusage);
    Duration::from_micros(usages.map(|usage| (usage.user_time() + usage.system_time()).num_microseconds() as u64).sum())
}
