//! A user's interestingness test, with C-Vise's conventions: it runs without arguments in a fresh
//! folder that holds the files under their own names, and exits with 0 if they are interesting.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::minimize::reducer::sources_of;
use crate::minimize::{Answer, NotInteresting, Oracle, tokens_of};
use crate::nvcc::includes;
use crate::process::{Limits, Process, Runner, Workspace};
use crate::syntax::{Source, Token};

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

    /// The sources with the text of the libraries that they include, if they include any and stay interesting so.
    ///
    /// Which headers and macros count is up to the compilers that the script calls, so it is watched once.
    pub fn with_headers(&self, sources: &[Source]) -> Result<Option<Vec<Token>>> {
        if !sources.iter().any(|source| includes::has_includes(&source.text)) {
            return Ok(None);
        }
        let commands = self.runner.run(&process_of(&self.script, &self.workspace_with(sources)?))?.commands;
        let workspace = self.workspace_with(sources)?;
        let mut files = sources.iter().map(|source| tokens_of(std::slice::from_ref(source))).collect_vec();
        let mut has_changed = false;
        for (index, source) in sources.iter().enumerate() {
            // The last compile is usually the one that fails. nvcc preprocesses for the device after the host.
            for command in commands.iter().rev() {
                let Some(body) = includes::with_headers(&self.runner, command, &source.name, workspace.path())? else {
                    continue;
                };
                let mut changed = files.clone();
                changed[index].splice(1.., body);
                if self.test(&sources_of(&changed.concat()))? == Answer::Interesting {
                    (files, has_changed) = (changed, true);
                    break;
                }
            }
        }
        Ok(has_changed.then(|| files.concat()))
    }

    /// Whether this copy of the script, put beside the sources, finds them interesting too.
    pub fn works_as(&self, copy: &Source, sources: &[Source]) -> Result<bool> {
        let workspace = self.workspace_with(sources)?;
        let path = workspace.path().join(&copy.name);
        workspace.write(&copy.name, &copy.text)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700))?;
        Ok(self.runner.run_untraced(&process_of(&path, &workspace))?.status == 0)
    }

    fn workspace_with(&self, sources: &[Source]) -> Result<Workspace> {
        let workspace = Workspace::new()?;
        self.names.iter().try_for_each(|name| workspace.write(name, ""))?;
        workspace.write_all(sources)?;
        Ok(workspace)
    }
}

/// Through a shell, so that a script without a `#!` line works as it does for C-Vise.
fn process_of(script: &Path, workspace: &Workspace) -> Process {
    Process::new(["sh", "-c", "\"$0\"", &script.to_string_lossy()], workspace.path())
}

impl Oracle for ScriptOracle {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let workspace = self.workspace_with(sources)?;
        let process = process_of(&self.script, &workspace);
        let outcome = self.runner.run_untraced(&process)?;
        ensure!(
            outcome.status != 126 || !outcome.output.contains(&*self.script.to_string_lossy()),
            "{} is not executable; run chmod +x on it",
            self.script.display()
        );
        Ok(if outcome.status == 0 { Answer::Interesting } else { Answer::Boring })
    }
}
