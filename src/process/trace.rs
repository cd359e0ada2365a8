//! Follows a traced process tree to its end.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use nix::errno::Errno;
use nix::sys::ptrace;
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::scratch;
use super::watchdog::{SAMPLE_SIGNAL, Watchdog};
use super::{Death, End, Outcome, Output, read_proc, unwind};
use crate::process::Runner;

const FATAL_SIGNALS: [i32; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

/// `root` must be stopped. When it ends, whatever it left running is killed.
pub(super) fn follow(runner: &Runner, root: Pid, folder: &Path, output: &Output) -> Result<Outcome> {
    let watchdog = Watchdog::new(runner, output);
    let mut tracer = Tracer {
        watchdog: &watchdog,
        folder,
        owners: FxHashMap::default(),
        processes: FxHashMap::default(),
        deaths: Vec::new(),
        commands: Vec::new(),
    };
    tracer.adopt(root);
    resume(root, 0);
    let (status, cpu) = watchdog.guard(|| tracer.run_to_end(root))?;
    runner.stop.check()?;
    let mut deaths = tracer.deaths;
    if let Some((victim, end)) = watchdog.verdict() {
        // Everything after the victim died of our own hand.
        deaths.sort_by_key(|(pid, _)| *pid != victim);
        deaths.truncate(1);
        deaths.iter_mut().for_each(|(_, death)| death.end = end);
    }
    Ok(Outcome {
        status,
        output: output.take()?,
        deaths: deaths.into_iter().map(|(_, death)| death).collect(),
        commands: tracer.commands,
        cpu,
    })
}

struct Tracer<'a> {
    watchdog: &'a Watchdog<'a>,
    folder: &'a Path,
    /// The process of each live thread.
    owners: FxHashMap<Pid, Pid>,
    /// What would be said of each live process if it ended badly now.
    processes: FxHashMap<Pid, Death>,
    deaths: Vec<(Pid, Death)>,
    commands: Vec<Vec<String>>,
}

impl Tracer<'_> {
    fn run_to_end(&mut self, root: Pid) -> Result<(i32, Duration)> {
        let mut ending = None;
        loop {
            if let Some(ending) = ending.filter(|_| self.owners.is_empty()) {
                return Ok(ending);
            }
            let (thread, status, cpu) = wait(Pid::from_raw(-1))?;
            if libc::WIFSTOPPED(status) {
                let signal = self.on_stop(thread, status);
                resume(thread, signal);
                continue;
            }
            let end = if libc::WIFEXITED(status) {
                End::Exit(libc::WEXITSTATUS(status))
            } else {
                End::Signal(libc::WTERMSIG(status))
            };
            self.on_end(thread, end, ending.is_some() && self.watchdog.verdict().is_none());
            if thread == root {
                ending = Some((if let End::Exit(code) = end { code } else { 128 + libc::WTERMSIG(status) }, cpu));
                self.watchdog.kill_all();
            }
        }
    }

    fn adopt(&mut self, thread: Pid) {
        if self.owners.contains_key(&thread) {
            return;
        }
        let status = read_proc(thread, "status");
        let Some(group) = status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok()) else {
            return;
        };
        let process = Pid::from_raw(group);
        // A child that has been reaped before its parent's fork event is seen will not report again.
        if status.contains("TracerPid:\t0\n") && status.contains("State:\tZ") {
            return;
        }
        self.owners.insert(thread, process);
        if process == thread {
            self.name(process);
            self.watchdog.watch(process);
        }
    }

    fn name(&mut self, process: Pid) {
        let executable = std::fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
        let tool = executable.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let argv = read_proc(process, "cmdline").split_terminator('\0').map(String::from).collect();
        let death = Death {
            tool,
            argv,
            end: End::Exit(0),
            stack: Vec::new(),
            was_signalled: false,
            in_main_thread: true,
            samples: Vec::new(),
        };
        self.processes.insert(process, death);
    }

    /// Returns the signal to deliver.
    fn on_stop(&mut self, thread: Pid, status: i32) -> i32 {
        self.adopt(thread);
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let process = self.owners.get(&thread).copied().unwrap_or(thread);
        let related = || ptrace::getevent(thread).ok().map(|pid| Pid::from_raw(pid as i32));
        match event {
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                related().into_iter().for_each(|child| self.adopt(child))
            }
            libc::PTRACE_EVENT_EXEC => {
                // A thread that executes takes its process's id, and never reports under its own again.
                related().filter(|former| *former != thread).and_then(|former| self.owners.remove(&former));
                self.name(process);
                self.commands.push(self.processes[&process].argv.clone());
            }
            _ => {}
        }
        let Some(record) = self.processes.get_mut(&process) else { return if event == 0 { signal } else { 0 } };
        let is_fatal = event == 0 && FATAL_SIGNALS.contains(&signal);
        if record.stack.is_empty()
            && (is_fatal || event == libc::PTRACE_EVENT_SECCOMP && writes_of_internal_error(thread))
        {
            record.stack = unwind::stack(thread);
            (record.was_signalled, record.in_main_thread) = (is_fatal, thread == process);
        }
        if event == 0 && signal == SAMPLE_SIGNAL {
            record.samples.push(unwind::stack(thread));
        }
        if event != 0 || [SAMPLE_SIGNAL, libc::SIGSTOP].contains(&signal) { 0 } else { signal }
    }

    fn on_end(&mut self, thread: Pid, end: End, is_leftover: bool) {
        self.owners.remove(&thread);
        self.watchdog.forget(thread);
        if let Some(record) = self.processes.remove(&thread).filter(|_| end != End::Exit(0) && !is_leftover) {
            if !self.processes.is_empty() {
                scratch::keep_intermediates(self.folder);
            }
            self.deaths.push((thread, Death { end, ..record }));
        }
    }
}

fn writes_of_internal_error(thread: Pid) -> bool {
    const ENOUGH: u64 = 512;
    ptrace::getregs(thread).is_ok_and(|call| {
        let text = unwind::read_memory(thread, call.rsi, call.rdx.min(ENOUGH) as usize).to_ascii_lowercase();
        let text = String::from_utf8_lossy(&text);
        text.contains("internal error") || text.contains("internal compiler error")
    })
}

/// Waits for a child or tracee of this thread alone, since other threads trace runs of their own.
pub(super) fn wait(pid: Pid) -> Result<(Pid, i32, Duration)> {
    loop {
        let mut status = 0;
        // SAFETY: all zeroes are a valid rusage, and both pointers are to live locals.
        let (result, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(pid.as_raw(), &mut status, libc::__WALL | libc::__WNOTHREAD, &mut usage), usage)
        };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        match Errno::result(result) {
            Err(Errno::EINTR) => {}
            result => return Ok((Pid::from_raw(result?), status, duration(usage.ru_utime) + duration(usage.ru_stime))),
        }
    }
}

/// Fails only for a thread that was killed meanwhile, whose end is reported next.
fn resume(thread: Pid, signal: i32) {
    // SAFETY: PTRACE_CONT takes no pointers. nix's wrapper cannot pass real-time signals.
    unsafe { libc::ptrace(libc::PTRACE_CONT, thread.as_raw(), 0, signal as libc::c_long) };
}
