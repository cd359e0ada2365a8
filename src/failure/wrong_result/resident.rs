//! Runs candidates in a process that keeps its CUDA context.
//!
//! A machine starts only a few contexts in a second, however many cores it has. A result from here only screens a
//! candidate: the sanitizers and the confirmation of the report run real programs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::failure::{Compiler, Input};
use crate::nvcc::{Arguments, Recipe, read_text};
use crate::process::{Process, Workspace};
use crate::verdict::{Compiled, Run, Verdict};

const SOURCE: &str = include_str!("resident.cpp");
/// Each program leaves its code and its allocations behind.
const MOST_RUNS: u32 = 200;

static RESIDENT: Mutex<Option<Resident>> = Mutex::new(None);

struct Resident {
    child: Child,
    answers: BufReader<ChildStdout>,
    runs: u32,
    _workspace: Workspace,
}

/// One program that needs no argument, variable or file.
pub fn can_run(recipe: &Recipe) -> bool {
    recipe.steps.len() == 1 && recipe.run.as_ref().is_some_and(|words| words.len() == 1)
}

/// Gives no run for a program that does not build, or does not return from `main`.
pub fn build_and_run(compiler: Compiler, input: Input) -> Result<(Compiled, Option<Run>)> {
    let recipe = input.recipe.map(|step| step.with(["-shared", "-Xcompiler", "-fPIC", "-Xlinker", "--no-undefined"]));
    let (compiled, program) = compiler.build_program(input.under(&recipe))?;
    if compiled.verdict != Verdict::Pass {
        return Ok((compiled, None));
    }
    let library = program.folder().join(recipe.steps[0].value("-o").unwrap_or("a.out"));
    let mut slot = RESIDENT.lock();
    compiler.runner.stop.check()?;
    let mut resident = slot.take().map_or_else(|| Resident::start(compiler), Ok)?;
    let Some(status) = resident.ask(&library.to_string_lossy()) else { return Ok((compiled, None)) };
    *slot = Some(resident).filter(|resident| resident.runs < MOST_RUNS);
    // A real program that ends so counts as killed.
    let run = Run { status, output: read_text(&library.with_added_extension("output")).unwrap_or_default() };
    Ok((compiled, Some(run).filter(|_| status < 126)))
}

impl Resident {
    fn start(compiler: Compiler) -> Result<Self> {
        let workspace = Workspace::new()?;
        workspace.write("main.cpp", SOURCE)?;
        let host = compiler.driver().host_compiler(&Arguments::default())?;
        let build = [&host, "-std=c++17", "-x", "c++", "main.cpp", "-lstdc++", "-ldl", "-o", "resident"];
        let built = compiler.runner.run(&Process::new(build, workspace.path()))?;
        ensure!(built.status == 0, "cannot build the program that runs candidates:\n{}", built.output);
        // It ends when its input closes. In a group of its own, Ctrl-C does not look like a candidate's crash.
        let mut command = Command::new(workspace.path().join("resident"));
        let mut child = command
            .current_dir(workspace.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().context("it has no output")?);
        Ok(Self { child, answers, runs: 0, _workspace: workspace })
    }

    /// The status of `main`, unless the process has ended.
    fn ask(&mut self, library: &str) -> Option<i32> {
        self.runs += 1;
        writeln!(self.child.stdin.as_mut()?, "{library}").ok()?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer).ok()?;
        answer.trim().parse().ok()
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
