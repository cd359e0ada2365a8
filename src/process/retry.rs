//! Runs a process again when it was killed from outside. The OOM killer picks compilers first, and a run
//! that it ended says nothing about the input.

use std::time::Duration;

use anyhow::Result;
use nix::errno::Errno;

use super::snapshot::Snapshot;
use super::{Outcome, Process};
use crate::process::{Interrupted, Runner};

/// Before each further run. They grow, to give the machine time to get its memory back.
const PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];
const POLL: Duration = Duration::from_millis(20);

impl Runner {
    /// An outcome with a kill from outside is that of the last of several runs, which were all killed.
    pub fn run(&self, process: &Process) -> Result<Outcome> {
        let mut result = self.run_once(process);
        for pause in PAUSES {
            if !was_killed(&result) {
                break;
            }
            tracing::debug!("{} was killed from outside; running it again", process.argv[0]);
            let waiting = self.stop.within(Some(pause));
            while !waiting.is_requested() {
                std::thread::sleep(POLL);
            }
            result = self.run_once(process);
        }
        result
    }
}

fn was_killed(result: &Result<Outcome>) -> bool {
    match result {
        // A program may well end a child of its own in this way, but then it goes on to succeed.
        Ok(outcome) => outcome.status != 0 && outcome.deaths.iter().any(|death| death.end.is_from_outside()),
        // It was gone before it could be traced.
        Err(error) => error.downcast_ref() == Some(&Errno::ESRCH),
    }
}

/// A [`Snapshot`] that falls back on a fresh process when it, or a fork of it, is killed.
pub struct RetryingSnapshot {
    /// `None` from a kill until the next run.
    held: Option<Snapshot>,
    process: Process,
    input: String,
}

impl RetryingSnapshot {
    pub fn take(runner: &Runner, process: &Process, input: &str) -> Result<Option<Self>> {
        let held = match Snapshot::take(runner, process, input) {
            Ok(None) => return Ok(None),
            Err(error) if error.downcast_ref() == Some(&Errno::ESRCH) => None,
            taken => taken?,
        };
        Ok(Some(Self { held, process: process.clone(), input: input.into() }))
    }

    pub fn run(&mut self, runner: &Runner) -> Result<Outcome> {
        if self.held.is_none() {
            self.held = Snapshot::take(runner, &self.process, &self.input).ok().flatten();
        }
        match self.held.as_mut().map(|held| held.run(runner)) {
            Some(Err(error)) if error.is::<Interrupted>() => return Err(error),
            Some(result) if result.is_ok() && !was_killed(&result) => return result,
            _ => self.held = None,
        }
        runner.run(&self.process)
    }
}
