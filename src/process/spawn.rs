//! Starts a traced process without copying ciccada's address space.

mod filter;

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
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
use crate::process::Runner;

const LARGEST_FILE: u64 = 4 << 30;
/// They would change a command behind its back; a user's own command has them spelled out in it.
const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
/// All of the environment that a confined process gets.
const HARMLESS_VARIABLES: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "NVCC_CCBIN"];
/// Where programs and libraries are looked for.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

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
    let mut instructions = filter::instructions(ruleset.is_some());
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
                // Landlock does not govern files that are already open, such as those that ciccada inherited.
                libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
                check("confine it", libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0));
            }
            // Without this flag, kernels before 5.16 slow a filtered process down. gVisor refuses it.
            let install = |flags: u64| libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter);
            if install(libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW) < 0 {
                check("install a seccomp filter", install(0));
            }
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
    for name in SEARCH_PATHS.into_iter().filter(|_| runner.confinement.is_some()) {
        let search_path = variables.entry(name.into()).or_default();
        *search_path = absolute_entries(search_path)?;
    }
    variables.into_iter().map(|(name, value)| c_string([name, value].join("=".as_ref()))).collect()
}

/// A search path without its empty and relative entries, which stand for the job's folder and so for uploaded files.
///
/// It is never empty: nvcc puts `FOLDER:` in front of it, and the colon would then end in an empty entry.
fn absolute_entries(search_path: &OsStr) -> Result<OsString> {
    const NOWHERE: &str = "/nonexistent";
    let kept = std::env::join_paths(std::env::split_paths(search_path).filter(|entry| entry.is_absolute()))?;
    Ok(if kept.is_empty() { NOWHERE.into() } else { kept })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_path_never_leads_to_the_current_folder() {
        for (given, kept) in [("/a:", "/a"), (":/a::.:lib:/b", "/a:/b"), ("", "/nonexistent"), (".", "/nonexistent")] {
            assert_eq!(absolute_entries(given.as_ref()).unwrap(), kept);
        }
    }
}
