//! A tool held just before it first looks at its input, and forked from there for each run.
//!
//! That saves loading and start-up, a third of a small compile. Only registers are set, to repeat a
//! system call: no byte of the tool is changed.

use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use nix::sys::ptrace;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::trace::{follow, wait};
use super::{Outcome, Output, Process, spawn, unwind};
use crate::process::Runner;

const SYSTEM_CALL_LENGTH: u64 = 2;
const SYSTEM_CALL_STOP: i32 = libc::SIGTRAP | 0x80;

pub struct Snapshot {
    pid: Pid,
    /// Set up to make the call that names the input.
    resumption: libc::user_regs_struct,
    folder: PathBuf,
    output: Output,
    is_reaped: bool,
    /// Only the thread that started a process can trace it.
    _thread_bound: PhantomData<*const ()>,
}

impl Snapshot {
    /// `None` if the tool does anything before it names `input` that a fork would not repeat.
    pub fn take(runner: &Runner, process: &Process, input: &str) -> Result<Option<Self>> {
        let output = Output::new()?;
        let pid = spawn::start_traced(runner, process, &output)?;
        let (resumption, folder) = (ptrace::getregs(pid)?, process.folder.clone());
        let mut snapshot = Self { pid, resumption, folder, output, is_reaped: false, _thread_bound: PhantomData };
        loop {
            if snapshot.step()? != SYSTEM_CALL_STOP {
                return Ok(None);
            }
            let call = ptrace::getregs(pid)?;
            let path = match call.orig_rax as i64 {
                libc::SYS_open | libc::SYS_stat | libc::SYS_lstat | libc::SYS_access => call.rdi,
                libc::SYS_openat | libc::SYS_newfstatat | libc::SYS_statx => call.rsi,
                libc::SYS_clone | libc::SYS_clone3 | libc::SYS_fork | libc::SYS_vfork | libc::SYS_write => {
                    return Ok(None);
                }
                _ => continue,
            };
            if unwind::read_memory(pid, path, input.len() + 1).strip_suffix(&[0]) == Some(input.as_bytes()) {
                let rip = call.rip - SYSTEM_CALL_LENGTH;
                snapshot.resumption = libc::user_regs_struct { rip, rax: call.orig_rax, orig_rax: u64::MAX, ..call };
                // An invalid number makes the kernel skip the call.
                ptrace::setregs(pid, libc::user_regs_struct { orig_rax: u64::MAX, ..call })?;
                return Ok((snapshot.step()? == SYSTEM_CALL_STOP).then_some(snapshot));
            }
        }
    }

    pub fn run(&mut self, runner: &Runner) -> Result<Outcome> {
        runner.stop.check()?;
        // With CLONE_PARENT the copy is our own child, so we reap it and are charged its CPU time.
        let flags = (libc::CLONE_PARENT | libc::SIGCHLD) as u64;
        ptrace::setregs(
            self.pid,
            libc::user_regs_struct { rax: libc::SYS_clone as u64, rdi: flags, rsi: 0, ..self.resumption },
        )?;
        ensure!(
            self.step()? == SYSTEM_CALL_STOP && self.step()? == libc::SIGTRAP,
            "the system would not fork a compiler"
        );
        let copy = Pid::from_raw(ptrace::getevent(self.pid)? as i32);
        self.step()?;
        wait(copy)?;
        ptrace::setregs(copy, self.resumption)?;
        follow(runner, copy, &self.folder, &self.output)
    }

    /// Runs to the next stop and returns its signal, or 0 if the process has ended.
    fn step(&mut self) -> Result<i32> {
        ptrace::syscall(self.pid, None)?;
        let (_, status, _) = wait(self.pid)?;
        self.is_reaped = !libc::WIFSTOPPED(status);
        Ok(if self.is_reaped { 0 } else { libc::WSTOPSIG(status) })
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if !self.is_reaped && kill(self.pid, Signal::SIGKILL).is_ok() {
            let _ = wait(self.pid);
        }
    }
}
