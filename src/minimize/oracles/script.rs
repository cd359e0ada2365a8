//! A user's interestingness test, with C-Vise's conventions: it runs without arguments in a fresh
//! folder that holds the files under their own names, and exits with 0 if they are interesting.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::minimize::{Answer, NotInteresting, Oracle};
use crate::process::{Limits, Process, Runner, Workspace};
use crate::syntax::Source;

/// C-Vise's default, which scripts for hangs count on.
const FIRST_LIMIT: Duration = Duration::from_secs(300);
const LEAST_LIMIT: Duration = Duration::from_secs(10);

pub struct ScriptOracle {
    script: PathBuf,
    runner: Runner,
    names: Vec<String>,
}

impl ScriptOracle {
    /// Checks that the sources are interesting, and that empty files are not.
    pub fn new(script: &Path, sources: &[Source], runner: &Runner) -> Result<Self> {
        let script = script.canonicalize().with_context(|| format!("cannot read {}", script.display()))?;
        let limits = Limits { cpu: FIRST_LIMIT, idle: FIRST_LIMIT, memory: u64::MAX };
        let mut oracle = Self {
            script,
            runner: runner.with_limits(limits),
            names: sources.iter().map(|source| source.name.clone()).collect(),
        };
        let started = Instant::now();
        ensure!(oracle.test(sources)? == Answer::Interesting, NotInteresting);
        let limit = LEAST_LIMIT.max(started.elapsed() * 10);
        oracle.runner.limits = Limits { cpu: limit, idle: limit, ..limits };
        ensure!(
            oracle.test(&[])? != Answer::Interesting,
            "the test also finds empty files interesting; it must read them from its current folder, not by their full paths"
        );
        Ok(oracle)
    }
}

impl Oracle for ScriptOracle {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let workspace = Workspace::new()?;
        self.names.iter().try_for_each(|name| workspace.write(name, ""))?;
        workspace.write_all(sources)?;
        // Through a shell, so that a script without a `#!` line works as it does for C-Vise.
        let process = Process::new(["sh", "-c", "\"$0\"", &self.script.to_string_lossy()], workspace.path());
        let outcome = self.runner.run_untraced(&process)?;
        ensure!(
            outcome.status != 126 || !outcome.output.contains(&*self.script.to_string_lossy()),
            "{} is not executable; run chmod +x on it",
            self.script.display()
        );
        Ok(if outcome.status == 0 { Answer::Interesting } else { Answer::Boring })
    }
}
