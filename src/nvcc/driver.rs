//! Runs the real nvcc command, which alone makes a finding real.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::generated::refused_lines;
use super::host::{self, HostCheck};
use super::judge::{finish, judge};
use super::outputs::redirected;
use super::{Arguments, Case, Plan, Program, Recipe, nvrtc, read_text};
use crate::process::{DiskFull, Limits, Process, Runner, Workspace, intermediates};
use crate::syntax::Source;
use crate::toolkit::Toolkit;
use crate::verdict::{Compiled, Kind, Stage, Verdict};

pub(super) const TRIVIAL_KERNEL: &str = "__global__ void k(int *p) { *p = 1; }\n";

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub toolkit: &'a Toolkit,
    pub runner: &'a Runner,
}

impl Driver<'_> {
    pub fn compile(self, case: &Case) -> Result<Compiled> {
        let workspace = Workspace::new()?;
        workspace.write_all(&case.sources)?;
        self.build(&case.recipe, workspace.path(), &workspace)
    }

    /// Runs in the user's folder, with every output sent elsewhere. Returns the limits that applied
    /// too: a large input is given more time and memory before it counts as a hang.
    pub fn compile_in_place(self, recipe: &Recipe, cwd: &Path) -> Result<(Compiled, Limits)> {
        let (compiled, bytes) = self.compile_in_place_once(recipe, cwd)?;
        let limits = limits_for(bytes, self.runner.limits);
        let may_get_through = match compiled.verdict.failure().map(|failure| failure.kind) {
            Some(Kind::Hang) => limits.cpu > self.runner.limits.cpu,
            Some(Kind::OutOfMemory) => limits.memory > self.runner.limits.memory,
            _ => false,
        };
        if !may_get_through {
            return Ok((compiled, self.runner.limits));
        }
        tracing::info!(
            "the input is large, so it gets {:.0} s of CPU time before it counts as a hang",
            limits.cpu.as_secs_f64()
        );
        Ok((Driver { runner: &self.runner.with_limits(limits), ..self }.compile_in_place_once(recipe, cwd)?.0, limits))
    }

    /// With the bytes of the largest preprocessed file.
    pub fn compile_in_place_once(self, recipe: &Recipe, cwd: &Path) -> Result<(Compiled, u64)> {
        let workspace = Workspace::new()?;
        let compiled = self.build(&redirected(recipe, workspace.path()), cwd, &workspace)?;
        let sizes =
            intermediates(workspace.path(), ".ii").into_iter().filter_map(|path| Some(path.metadata().ok()?.len()));
        Ok((compiled, sizes.max().unwrap_or(0)))
    }

    /// Builds the recipe's program without running it. The sources are in `cwd`, or else given.
    pub fn build_program(self, recipe: &Recipe, cwd: Option<&Path>, sources: &[Source]) -> Result<(Compiled, Program)> {
        let (workspace, building) = (Workspace::new()?, recipe.without_run());
        workspace.write_all(sources)?;
        let compiled = match cwd {
            Some(cwd) => self.build(&redirected(&building, workspace.path()), cwd, &workspace)?,
            None => self.build(&building, workspace.path(), &workspace)?,
        };
        Ok((compiled, Program { workspace, recipe: recipe.clone() }))
    }

    /// What a C++ compiler prints for `source` as `stage` would see it, with no stage of NVIDIA's.
    pub fn host_compiler_alone(
        self,
        arguments: &Arguments,
        source: &str,
        stage: Stage,
        cwd: &Path,
        check: HostCheck,
    ) -> Result<String> {
        // The system's headers give each compiler other text.
        let arguments = &match host::clang().filter(|_| check == HostCheck::Clang) {
            Some(clang) => {
                arguments.without_options(&["-ccbin"]).with(["-ccbin", &clang.program, "-allow-unsupported-compiler"])
            }
            None => arguments.clone(),
        };
        let (text, workspace) = (self.preprocess(arguments, source, stage, cwd)?, Workspace::new()?);
        let plan = self.plan(&arguments.with_mode("-c"), cwd, &workspace)?;
        host::check(
            self.runner,
            plan.host_compiler().context("nvcc names no host compiler")?,
            &text,
            workspace.path(),
            check,
        )
    }

    /// What the front end of `stage` prints for `source` once `change` has been made to its preprocessed text.
    pub fn front_end_alone(
        self,
        arguments: &Arguments,
        source: &str,
        stage: Stage,
        cwd: &Path,
        change: impl Fn(&str) -> String,
    ) -> Result<String> {
        let (text, workspace) = (self.preprocess(arguments, source, stage, cwd)?, Workspace::new()?);
        let alone = arguments.without(|argument| argument.is_input() && argument.value != source);
        let plan = self.plan(&alone.with_mode("-c"), cwd, &workspace)?;
        let step = plan.steps.iter().rfind(|step| step.stage == Some(stage));
        let (step, input) = step
            .and_then(|step| Some((step, step.input()?)))
            .with_context(|| format!("nvcc does not run {stage} on {source}"))?;
        workspace.write(input, change(&text))?;
        let mut argv = step.argv.clone();
        argv.splice(1..1, ["-w", "--error_limit", "10000"].map(String::from));
        Ok(self.runner.run(&plan.process(argv, workspace.path()))?.output)
    }

    fn build(self, recipe: &Recipe, cwd: &Path, workspace: &Workspace) -> Result<Compiled> {
        let mut compiled = Compiled::default();
        for step in &recipe.steps {
            let argv = if recipe.nvrtc { nvrtc::command(self, step)? } else { self.nvcc(step) };
            let process = Process { cwd: cwd.to_owned(), ..Process::new(argv, workspace.path()) };
            let plan = || self.plan(step, cwd, workspace);
            if !compiled.then(judge(self.runner, self.runner.run(&process)?, workspace.path(), step, &plan)?) {
                break;
            }
        }
        compiled.ptx = intermediates(workspace.path(), ".ptx").first().and_then(|path| read_text(path).ok());
        if compiled.verdict.failure().is_some_and(|failure| failure.kind == Kind::BadOutput) {
            compiled.generated_lines = refused_lines(workspace.path(), &compiled.output);
        }
        finish(self.runner, compiled, recipe, workspace)
    }

    fn nvcc(self, arguments: &Arguments) -> Vec<String> {
        let arguments = arguments.with_default_host(std::env::var("NVCC_CCBIN").ok().as_deref());
        [self.toolkit.nvcc.to_string_lossy().into_owned()].into_iter().chain(arguments.words()).collect()
    }

    /// With intermediate files named relative to the folder that it runs in.
    pub(super) fn plan(self, arguments: &Arguments, cwd: &Path, workspace: &Workspace) -> Result<Plan> {
        let argv = self.nvcc(&arguments.with(["--dryrun", "--keep"]));
        let outcome = self.runner.run(&Process { cwd: cwd.to_owned(), ..Process::new(argv, workspace.path()) })?;
        if outcome.status != 0 {
            bail!(Refused(
                outcome.output.lines().filter(|line| !line.starts_with("#$")).collect::<Vec<_>>().join("\n")
            ));
        }
        Plan::parse(&outcome.output)
    }

    /// The text of `source` as `stage` would see it.
    pub fn preprocess(self, arguments: &Arguments, source: &str, stage: Stage, cwd: &Path) -> Result<String> {
        let workspace = Workspace::new()?;
        let alone = arguments.without(|argument| argument.is_input() && argument.value != source);
        let is_cuda = source.ends_with(".cu") || arguments.value("-x") == Some("cu");
        let plan = self.plan(&alone.with_mode(if is_cuda { "-c" } else { "-E" }), cwd, &workspace)?;
        let step = plan.preprocessing(source, stage).with_context(|| format!("nvcc does not preprocess {source}"))?;
        let output = workspace.path().join("preprocessed");
        let mut argv: Vec<String> =
            step.argv.iter().filter(|word| *word != "-o" && Some(word.as_str()) != step.output()).cloned().collect();
        argv.extend(["-o".into(), output.to_string_lossy().into_owned()]);
        let outcome = self.runner.run(&Process { cwd: cwd.to_owned(), ..plan.process(argv, workspace.path()) })?;
        ensure!(outcome.status == 0, "{source} cannot be preprocessed:\n{}", outcome.output.trim());
        read_text(&output).with_context(|| format!("{source}, preprocessed"))
    }

    /// Fails with one clear message unless the toolkit and the host compiler work together.
    pub fn check_health(self, options: &Arguments) -> Result<()> {
        let host =
            options.without(|argument| !["-ccbin", "-allow-unsupported-compiler"].contains(&argument.name.as_str()));
        let compiled =
            self.compile(&Case::new(vec![Source::new("trivial.cu", TRIVIAL_KERNEL)], host.with(["-cubin"]).words()));
        let complaint = match compiled {
            Ok(compiled) if compiled.verdict == Verdict::Pass => return Ok(()),
            Ok(compiled) => compiled.output,
            Err(error) if error.is::<crate::process::Interrupted>() || error.is::<DiskFull>() => return Err(error),
            Err(error) => error.to_string(),
        };
        let version = self.toolkit.version;
        if let Some(line) = complaint.lines().find(|line| line.contains("unsupported") && line.contains("version")) {
            bail!(
                "CUDA {version} refuses this host compiler; name an older one in NVCC_CCBIN. It says: {}",
                line.rsplit("-- ").next().unwrap_or(line)
            );
        }
        if complaint.contains("host compiler") || complaint.contains("cc1plus") {
            bail!("nvcc needs a host C++ compiler and found none; install g++, or name one in NVCC_CCBIN");
        }
        bail!("CUDA {version} cannot compile a one-line kernel:\n{}", complaint.trim())
    }

    /// The host compiler that these arguments lead to.
    pub fn host_compiler(self, arguments: &Arguments) -> Result<String> {
        let workspace = Workspace::new()?;
        let options = arguments.without(|argument| argument.name != "-ccbin").with(["-c", "any.cu"]);
        let plan = self.plan(&options, workspace.path(), &workspace)?;
        Ok(plan.host_compiler().context("nvcc names no host compiler")?[0].clone())
    }
}

/// The usual limits hold for so many bytes of preprocessed text, and grow with a larger one.
pub fn limits_for(bytes: u64, usual: Limits) -> Limits {
    /// nvcc's own headers take 1.3 MB.
    const BYTES_FOR_CPU: f64 = (2 << 20) as f64;
    const BYTES_FOR_MEMORY: f64 = 12e6;
    let cpu = usual.cpu.mul_f64((bytes as f64 / BYTES_FOR_CPU).powi(2).clamp(1.0, 30.0));
    Limits { cpu, memory: (usual.memory as f64 * (bytes as f64 / BYTES_FOR_MEMORY).clamp(1.0, 2.0)) as u64, ..usual }
}

/// nvcc's answer to options that it does not take.
#[derive(Debug)]
pub(super) struct Refused(pub String);

impl std::fmt::Display for Refused {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}
