//! Runs a process tree under limits, and notes where each member stops.
//!
//! The tree is traced with ptrace. That tells which tool died and with what stack, even behind a
//! driver that hides it, and the kernel kills every traced process when ciccada ends.

mod cache;
mod cgroup;
mod confine;
mod parallel;
mod retry;
mod runner;
mod scratch;
mod snapshot;
mod spawn;
mod trace;
mod untraced;
mod unwind;
mod watchdog;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

pub use cache::{Cache, lru};
pub use confine::Confinement;
pub use parallel::{join, parallel_find, parallel_map};
pub(crate) use retry::RetryingSnapshot as Snapshot;
pub use runner::{Interrupted, Limits, Runner, Stop, cpu_time, thread_cpu_time};
pub use scratch::{DiskFull, Workspace, check_room, free_bytes, intermediates};
pub use unwind::{Frame, MAX_FRAMES};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// The run's own folder: its `TMPDIR`, and the only place that a confined run can write to.
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Process {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self { argv: argv.into_iter().map(Into::into).collect(), cwd: folder.clone(), folder, env: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exit(i32),
    Signal(i32),
    OverCpuLimit,
    OverMemoryLimit,
    OverOutputLimit,
    /// Waited for something, using no CPU time, until the wall-clock limit.
    Stalled,
}

impl End {
    /// Neither the process itself nor ciccada's limits ended it, but the system or a person.
    pub fn is_from_outside(self) -> bool {
        matches!(self, Self::Signal(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP))
    }
}

/// A process that ended badly.
#[derive(Clone, Debug)]
pub struct Death {
    /// The file name of its executable.
    pub tool: String,
    pub argv: Vec<String>,
    pub end: End,
    /// At its first fatal signal, even one that it caught, or else where it wrote of an internal error.
    pub stack: Vec<Frame>,
    /// Whether the stack is that of a signal.
    pub was_signalled: bool,
    pub in_main_thread: bool,
    /// Stacks taken as it neared a limit.
    pub samples: Vec<Vec<Frame>>,
}

#[derive(Debug)]
pub struct Outcome {
    /// As a shell reports it.
    pub status: i32,
    /// Standard output and standard error together.
    pub output: String,
    /// In the order in which they happened.
    pub deaths: Vec<Death>,
    /// The command of each program that the tree started, in order. Only a traced run knows them.
    pub commands: Vec<Vec<String>>,
    pub cpu: Duration,
}

impl Runner {
    fn run_once(&self, process: &Process) -> Result<Outcome> {
        self.stop.check()?;
        let output = Output::new()?;
        let root = spawn::start_traced(self, process, &output)?;
        trace::follow(self, root, &process.folder, &output)
    }
}

/// Collects what a process tree prints, with no pipe that someone would have to drain.
struct Output(File);

impl Output {
    const LIMIT: u64 = 64 << 20;

    fn new() -> Result<Self> {
        let file = File::from(memfd_create("output", MFdFlags::MFD_CLOEXEC)?);
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        Ok(Self(file))
    }

    fn length(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }

    fn take(&self) -> Result<String> {
        let mut bytes = vec![0; self.length().min(Self::LIMIT) as usize];
        self.0.read_exact_at(&mut bytes, 0)?;
        self.0.set_len(0)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn read_proc(pid: nix::unistd::Pid, file: &str) -> String {
    let mut bytes = Vec::new();
    // The process may be gone, and then has nothing to tell.
    let _ = File::open(format!("/proc/{pid}/{file}")).and_then(|mut file| file.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
