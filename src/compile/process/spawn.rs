//! Starts a traced process without copying ciccada's address space.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, bail};
use nix::sched::{CloneFlags, clone};
use nix::sys::ptrace::{self, Options};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::{Output, Process};
use crate::compile::Runner;

const LARGEST_FILE: u64 = 4 << 30;
/// They would change a command behind its back; a user's own command has them spelled out in it.
const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
/// All of the environment that a confined process gets.
const HARMLESS_VARIABLES: [&str; 2] = ["PATH", "NVCC_CCBIN"];

/// Returns with the process stopped at its first instruction.
pub(super) fn start_traced(runner: &Runner, process: &Process, output: &Output) -> Result<Pid> {
    let name = process.argv.first().context("the command is empty")?;
    let program = which::which_in(name, std::env::var_os("PATH"), &process.cwd).ok();
    let program = c_string(program.with_context(|| format!("`{name}` was not found or is not executable"))?)?;
    let cwd = c_string(&process.cwd)?;
    let argv = process.argv.iter().map(c_string).collect::<Result<Vec<_>>>()?;
    let env = environment(runner, process)?;
    let [argv, env] =
        [&argv, &env].map(|list| list.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect::<Vec<_>>());
    let ruleset = runner
        .confinement
        .as_ref()
        .map(|confinement| confinement.ruleset(&process.cwd, &process.folder))
        .transpose()?;
    let mut instructions = system_call_filter(ruleset.is_some());
    let filter = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
    let nothing = File::open("/dev/null")?;

    let mut failure = None;
    let child = || {
        let mut check = |step: &'static str, result: i64| {
            if result < 0 {
                failure = Some((step, io::Error::last_os_error()));
                // SAFETY: ends only the child.
                unsafe { libc::_exit(127) }
            }
        };
        // SAFETY: the child shares our memory while this thread is suspended. It allocates nothing
        // and makes only system calls, on values that outlive it.
        unsafe {
            libc::setpgid(0, 0);
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            // One byte is too small for a core file, and unlike zero it also stops piped handlers.
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 1, rlim_max: 1 });
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: LARGEST_FILE, rlim_max: LARGEST_FILE });
            check("enter its folder", libc::chdir(cwd.as_ptr()).into());
            for (from, to) in [(nothing.as_raw_fd(), 0), (output.0.as_raw_fd(), 1), (output.0.as_raw_fd(), 2)] {
                check("redirect it", libc::dup2(from, to).into());
            }
            check("drop privileges", libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into());
            check(
                "trace it (ciccada needs ptrace, and cannot run under another tracer)",
                libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0),
            );
            if let Some(ruleset) = &ruleset {
                check("confine it", libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0));
            }
            let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            check(
                "install a seccomp filter",
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter),
            );
            check("execute it", libc::execve(program.as_ptr(), argv.as_ptr(), env.as_ptr()).into());
        }
        0
    };
    let mut stack = vec![0u8; 64 << 10];
    // SAFETY: see the closure; the stack is ample for it.
    let pid = unsafe {
        clone(Box::new(child), &mut stack, CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK, Some(libc::SIGCHLD))
    }?;
    let first_stop = waitpid(pid, None)?;
    if let Some((step, error)) = failure {
        bail!("`{name}`: cannot {step}: {error}");
    }
    anyhow::ensure!(matches!(first_stop, WaitStatus::Stopped(..)), "`{name}` was killed as it started");
    let children = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    let events = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_TRACESYSGOOD;
    ptrace::setoptions(pid, children | events | Options::PTRACE_O_EXITKILL)?;
    Ok(pid)
}

fn c_string(text: impl Into<OsString>) -> Result<CString> {
    CString::new(text.into().into_vec()).context("an argument holds a NUL byte")
}

fn environment(runner: &Runner, process: &Process) -> Result<Vec<CString>> {
    let is_passed = |name: &OsString| match runner.confinement {
        Some(_) => HARMLESS_VARIABLES.iter().any(|harmless| name == harmless),
        None => !FLAG_VARIABLES.iter().any(|flags| name == flags),
    };
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().filter(|(name, _)| is_passed(name)).collect();
    variables.extend(process.env.iter().map(|(name, value)| (name.into(), value.into())));
    // Messages are parsed, so they must not be translated.
    variables.insert("LC_ALL".into(), "C".into());
    variables.insert("TMPDIR".into(), process.folder.clone().into());
    variables.into_iter().map(|(name, value)| c_string([name, value].join("=".as_ref()))).collect()
}

/// Stops the process at each write to standard error, and denies a confined one every socket.
fn system_call_filter(deny_network: bool) -> Vec<libc::sock_filter> {
    const NUMBER: u32 = 0;
    const FIRST_ARGUMENT: u32 = 16;
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0);
    let unless_equal_skip =
        |value: i64, count| instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value as u32, count);
    let answer = |action| instruction(libc::BPF_RET | libc::BPF_K, action, 0);
    let mut filter = vec![load(NUMBER)];
    for call in [libc::SYS_socket, libc::SYS_io_uring_setup].into_iter().filter(|_| deny_network) {
        filter.extend([unless_equal_skip(call, 1), answer(libc::SECCOMP_RET_ERRNO | libc::EACCES as u32)]);
    }
    filter.extend([unless_equal_skip(libc::SYS_write, 3), load(FIRST_ARGUMENT), unless_equal_skip(2, 1)]);
    filter.extend([answer(libc::SECCOMP_RET_TRACE), answer(libc::SECCOMP_RET_ALLOW)]);
    filter
}
