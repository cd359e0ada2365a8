//! Runs a user's script, which may use a debugger or a sanitizer and so cannot be traced itself.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Outcome, Output, Process};
use crate::process::Runner;

/// Leaves a guard in the process group, which kills the group once ciccada's end of a pipe closes.
const GUARDED: &str = r#"exec 3<&0 </dev/null; { read -r _ <&3; kill -9 0; } & ulimit -c 0; exec "$@" 3<&-"#;

impl Runner {
    /// The limit on CPU time counts as one on wall time here, and no deaths are recorded.
    pub fn run_untraced(&self, process: &Process) -> Result<Outcome> {
        self.stop.check()?;
        let output = Output::new()?;
        let mut command = Command::new("sh");
        command.args(["-c", GUARDED, "sh"]).args(&process.argv).current_dir(&process.cwd).process_group(0);
        command.envs(process.env.iter().cloned()).env("TMPDIR", &process.folder);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(output.0.try_clone()?)
            .stderr(output.0.try_clone()?)
            .spawn()
            .context("cannot start sh")?;
        let (_lifeline, group, started) = (child.stdin.take(), Pid::from_raw(child.id() as i32), Instant::now());
        let (running, ended) = mpsc::channel::<()>();
        let status = std::thread::scope(|scope| {
            let output = &output;
            scope.spawn(move || {
                let may_go_on = || {
                    !self.stop.is_requested() && started.elapsed() < self.limits.cpu && output.length() <= Output::LIMIT
                };
                while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) && may_go_on() {}
                let _ = killpg(group, Signal::SIGKILL);
            });
            let _running = running;
            child.wait()
        })?;
        self.stop.check()?;
        let status = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        Ok(Outcome { status, output: output.take()?, deaths: Vec::new(), commands: Vec::new(), cpu: started.elapsed() })
    }
}
