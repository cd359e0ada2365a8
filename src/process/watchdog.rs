//! Holds a run to its limits, and has its stack sampled as it nears one.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::{End, Output, read_proc};
use crate::process::Runner;

/// The tracer takes a stack at this signal, and does not deliver it.
pub(super) const SAMPLE_SIGNAL: i32 = libc::SIGSTKFLT;
const TICK: Duration = Duration::from_millis(20);
/// Spread over the second half of the way to a limit, past the stages that every input goes through.
const SAMPLES: f64 = 24.0;
const PAGE_BYTES: u64 = 4096;

pub(super) struct Watchdog<'a> {
    runner: &'a Runner,
    output: &'a Output,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watched: Vec<Watched>,
    killing: bool,
    verdict: Option<(Pid, End)>,
}

struct Watched {
    pid: Pid,
    cpu: Duration,
    /// As a share of the nearer limit.
    next_sample: f64,
}

impl<'a> Watchdog<'a> {
    pub fn new(runner: &'a Runner, output: &'a Output) -> Self {
        Self { runner, output, state: Mutex::default() }
    }

    /// Watches from another thread while `body` runs.
    pub fn guard<T>(&self, body: impl FnOnce() -> T) -> T {
        let (alive, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut last_progress = Instant::now();
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    self.inspect(&mut last_progress);
                }
            });
            let _alive = alive;
            body()
        })
    }

    pub fn watch(&self, pid: Pid) {
        let mut state = self.state.lock();
        state.watched.push(Watched { pid, cpu: Duration::ZERO, next_sample: 0.5 });
        if state.killing {
            state.kill_all();
        }
    }

    pub fn forget(&self, pid: Pid) {
        self.state.lock().watched.retain(|watched| watched.pid != pid);
    }

    pub fn kill_all(&self) {
        self.state.lock().kill_all();
    }

    /// The process that was killed for passing a limit, and which.
    pub fn verdict(&self) -> Option<(Pid, End)> {
        self.state.lock().verdict
    }

    fn inspect(&self, last_progress: &mut Instant) {
        let limits = self.runner.limits;
        let mut state = self.state.lock();
        let mut verdict = None;
        for watched in state.watched.iter_mut().rev() {
            let Ok(cpu) = clock_getcpuclockid(watched.pid).and_then(clock_gettime).map(Duration::from) else {
                continue;
            };
            if std::mem::replace(&mut watched.cpu, cpu) != cpu {
                *last_progress = Instant::now();
            }
            let pages: u64 =
                read_proc(watched.pid, "statm").split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0);
            let (time_used, memory_used) =
                (cpu.div_duration_f64(limits.cpu), (pages * PAGE_BYTES) as f64 / limits.memory as f64);
            let reached = [
                (memory_used > 1.0, End::OverMemoryLimit),
                (time_used > 1.0, End::OverCpuLimit),
                (self.output.length() > Output::LIMIT, End::OverOutputLimit),
            ];
            verdict = verdict.or(reached.iter().find(|(reached, _)| *reached).map(|(_, end)| (watched.pid, *end)));
            let used = time_used.max(memory_used);
            if used >= watched.next_sample {
                watched.next_sample = used + 0.5 / SAMPLES;
                let _ = kill(watched.pid, Signal::SIGSTKFLT);
            }
        }
        if last_progress.elapsed() > limits.idle {
            verdict = verdict.or(state.watched.last().map(|watched| (watched.pid, End::Stalled)));
        }
        if !state.killing && (verdict.is_some() || self.runner.stop.is_requested()) {
            state.verdict = verdict;
            state.kill_all();
        }
    }
}

impl State {
    fn kill_all(&mut self) {
        self.killing = true;
        for watched in &self.watched {
            let _ = kill(watched.pid, Signal::SIGKILL);
        }
    }
}
