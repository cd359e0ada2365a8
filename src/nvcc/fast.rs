//! Runs nvcc's stages directly: no driver, no preprocessor, a slim prelude, and forked tools.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use anyhow::{Result, bail};
use lru::LruCache;
use parking_lot::Mutex;

use super::bench::Bench;
use super::driver::Refused;
use super::judge::{finish, judge};
use super::plan::Step;
use super::prelude::{self, Cut, Prelude, split_includes};
use super::{Arguments, Case, Driver, Plan, Program, host, nvrtc, read_text};
use crate::process::{Cache, Process, Runner, Workspace, lru};
use crate::syntax::{Source, Xref, read_xref};
use crate::toolkit::Toolkit;
use crate::verdict::{Compiled, Stage, Verdict, diagnostics};

/// The headers that nvcc includes by itself never mention these. Without them, builds with and without `-G` share a
/// prelude, and all architectures share that of the host side.
const UNREAD_MACROS: [&str; 2] = ["__CUDA_ARCH_LIST__", "__CUDACC_DEBUG__"];

/// How much of a build to run.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// Stop once this stage has run for the last time.
    pub last_stage: Option<Stage>,
    /// Leave out cudafe++, whose front end is in cicc as well, and all that needs its output.
    pub device_only: bool,
    /// Have the front end give up after so many errors, and not after its usual 100.
    pub error_limit: Option<u32>,
    /// `#include` lines that stand in for each source's own, so that many sources share one prelude.
    pub includes: Option<String>,
}

/// Shared by all threads that compile with one toolkit.
pub struct FastPath {
    pub toolkit: Toolkit,
    plans: Cache<Arguments, Plan>,
    preludes: Cache<(Vec<String>, String), Prelude>,
    host_compiler: Cache<(), String>,
    ptx_version: Cache<(), String>,
    /// Many sources give the same PTX.
    assembled: Mutex<LruCache<u128, Compiled>>,
}

impl FastPath {
    /// For one job, on however many threads.
    pub fn new(toolkit: Toolkit) -> Self {
        Self::for_jobs(toolkit, 1)
    }

    /// For so many jobs at once, each under flags of its own.
    pub fn for_jobs(toolkit: Toolkit, jobs: usize) -> Self {
        // One holds some 10 MB and serves one set of flags, which seldom comes again.
        const PRELUDES_A_JOB: usize = 4;
        const SPARE_PRELUDES: usize = 8;
        Self {
            toolkit,
            plans: Cache::new(256),
            preludes: Cache::new(PRELUDES_A_JOB * jobs + SPARE_PRELUDES),
            host_compiler: Cache::new(1),
            ptx_version: Cache::new(1),
            assembled: Mutex::new(lru(512)),
        }
    }

    pub fn driver<'a>(&'a self, runner: &'a Runner) -> Driver<'a> {
        Driver { toolkit: &self.toolkit, runner }
    }

    pub fn compile(&self, runner: &Runner, case: &Case, extent: &Extent) -> Result<Compiled> {
        self.compile_and(runner, case, extent, |compiled, workspace| finish(runner, compiled, &case.recipe, workspace))
    }

    /// Builds the case's program without running it.
    pub fn build_program(&self, runner: &Runner, case: &Case, extent: &Extent) -> Result<(Compiled, Program)> {
        let program = Program { workspace: Workspace::new()?, recipe: case.recipe.clone() };
        let compiled = self.compile_and(runner, case, extent, |compiled, workspace| {
            let outputs = case.recipe.steps.iter().map(|step| step.value("-o").unwrap_or("a.out"));
            for name in outputs.filter(|name| workspace.path().join(name).exists()) {
                std::fs::rename(workspace.path().join(name), program.folder().join(name))?;
            }
            Ok(compiled)
        })?;
        Ok((compiled, program))
    }

    fn compile_and(
        &self,
        runner: &Runner,
        case: &Case,
        extent: &Extent,
        finish: impl FnOnce(Compiled, &Workspace) -> Result<Compiled>,
    ) -> Result<Compiled> {
        let result = Bench::with(runner, |bench| {
            bench.workspace.write_all(&case.sources)?;
            let mut compiled = Compiled::default();
            for arguments in &case.recipe.steps {
                let mut step = self.run_plan(runner, bench, case, arguments, extent, Cut::Slim)?;
                if let Some(error) =
                    diagnostics(&step.output).into_iter().find(|found| found.is_error).filter(prelude::is_to_blame_for)
                {
                    tracing::debug!("the slim prelude does not compile: {}", error.message);
                    step = self.run_plan(runner, bench, case, arguments, extent, Cut::Whole)?;
                }
                if !compiled.then(step) {
                    break;
                }
            }
            finish(compiled, &bench.workspace)
        });
        match result.map_err(anyhow::Error::downcast) {
            Ok(compiled) => Ok(compiled),
            Err(Ok(Refused(output))) => Ok(Compiled { verdict: Verdict::Rejected, output, ..Compiled::default() }),
            Err(Err(error)) => Err(error),
        }
    }

    /// What the host compiler prints for a case's CUDA sources by itself, with no stage of NVIDIA's.
    pub fn host_compiler_alone(&self, runner: &Runner, case: &Case, check: host::HostCheck) -> Result<String> {
        Bench::with(runner, |bench| {
            let mut output = String::new();
            for arguments in &case.recipe.steps {
                let plan = self.plan(runner, &arguments.with_mode("-c"), &bench.workspace)?;
                for source in &case.sources {
                    if let Some(step) = plan.preprocessing(&source.name, Stage::Host) {
                        let text = self.preprocess(runner, &plan, step, source, &Extent::default(), Cut::Slim)?;
                        output.push_str(&host::check(runner, &step.argv, &text, bench.workspace.path(), check)?);
                    }
                }
            }
            Ok(output)
        })
    }

    /// What the front end declares, refers to and instantiates in each source, as it is compiled for `stage`.
    pub fn cross_reference(&self, runner: &Runner, case: &Case, stage: Stage) -> Result<Vec<Xref>> {
        const LISTING: &str = "listing.xref";
        // An error at the very end lets the front end do all its work, and keeps the back end from starting.
        const LAST_LINE: &str = "\nstatic_assert(false, \"\");\n";
        let (mode, front_end) = if matches!(stage, Stage::Cicc | Stage::Ptxas | Stage::Fatbinary | Stage::Nvlink) {
            ("-cubin", Stage::Cicc)
        } else {
            ("-cuda", Stage::Cudafe)
        };
        let listing_of = |bench: &mut Bench, source: &Source| {
            let step = case.recipe.steps.iter().find(|step| step.sources().any(|name| name == source.name));
            let Some(arguments) = step.filter(|_| source.name.ends_with(".cu") && !case.recipe.nvrtc) else {
                return Ok(Xref::default());
            };
            let alone = arguments.without(|argument| argument.is_input() && argument.value != source.name);
            let plan = self.plan(runner, &alone.with_mode(mode), &bench.workspace)?;
            let tool = plan.steps.iter().rfind(|step| step.stage == Some(front_end));
            let (Some(tool), Some(preprocessing)) = (tool, plan.preprocessing(&source.name, stage)) else {
                return Ok(Xref::default());
            };
            let text = self.preprocess(runner, &plan, preprocessing, source, &Extent::default(), Cut::Slim)?;
            bench.workspace.write(tool.input().unwrap_or_default(), text + LAST_LINE)?;
            let mut argv = tool.argv.clone();
            argv.splice(1..1, ["--xref", LISTING, "-tused", "-w", "--error_limit", "1000000"].map(String::from));
            let outcome = runner.run(&plan.process(argv, bench.workspace.path()))?;
            let listing = File::open(bench.workspace.path().join(LISTING)).map(BufReader::new);
            let records = listing.map_or(Ok(Vec::new()), |listing| read_xref(listing, &source.name))?;
            Ok(Xref {
                records,
                is_complete: outcome.output.contains("static assertion failed with \"\"")
                    && matches!(outcome.status, 1 | 2),
            })
        };
        case.sources.iter().map(|source| Bench::with(runner, |bench| listing_of(bench, source))).collect()
    }

    /// The declarations that the first source uses of the headers that nvcc puts before it for `stage`.
    pub fn implicit_declarations(&self, runner: &Runner, case: &Case, stage: Stage) -> Result<String> {
        let (Some(source), [arguments], false) =
            (case.sources.first(), case.recipe.steps.as_slice(), case.recipe.nvrtc)
        else {
            return Ok(String::new());
        };
        let plan = Bench::with(runner, |bench| self.plan(runner, arguments, &bench.workspace))?;
        let Some(step) = plan.preprocessing(&source.name, stage) else { return Ok(String::new()) };
        let mut text = self.preprocess(runner, &plan, step, source, &Extent::default(), Cut::Slim)?;
        text.truncate(prelude::length_in(&text, &source.name));
        Ok(text)
    }

    /// The default one.
    pub fn host_compiler(&self, runner: &Runner) -> Result<Arc<String>> {
        self.host_compiler.get((), || self.driver(runner).host_compiler(&Arguments::default()))
    }

    /// The newest that the toolkit takes, which is the one that it writes.
    pub fn ptx_version(&self, runner: &Runner) -> Result<Arc<String>> {
        self.ptx_version.get((), || Ok(self.driver(runner).ptx_version()?.to_string()))
    }

    /// Ends the tools that this thread keeps ready, and removes their folder.
    pub fn rest() {
        Bench::put_away();
    }

    fn plan(&self, runner: &Runner, arguments: &Arguments, workspace: &Workspace) -> Result<Arc<Plan>> {
        self.plans.get(arguments.clone(), || self.driver(runner).plan(arguments, workspace.path(), workspace))
    }

    fn run_plan(
        &self,
        runner: &Runner,
        bench: &mut Bench,
        case: &Case,
        arguments: &Arguments,
        extent: &Extent,
        cut: Cut,
    ) -> Result<Compiled> {
        let folder = bench.workspace.path().to_owned();
        if case.recipe.nvrtc {
            let process = Process::new(nvrtc::command(self.driver(runner), arguments)?, &folder);
            let outcome = bench.run(runner, process, arguments.sources().next())?;
            return judge(runner, outcome, &folder, arguments, &|| Ok(Plan::default()));
        }
        let arguments = &if extent.device_only { arguments.with_mode("-cubin") } else { arguments.clone() };
        let plan = self.plan(runner, arguments, &bench.workspace)?;
        let last = plan.steps.iter().rposition(|step| step.stage.is_some() && step.stage == extent.last_stage);
        let steps = &plan.steps[..last.map_or(plan.steps.len(), |last| last + 1)];
        let cut = if cut == Cut::Slim && steps.iter().any(|step| step.stage == Some(Stage::Host)) {
            Cut::ForHostCode
        } else {
            cut
        };
        let mut compiled = Compiled::default();
        for step in steps {
            let source = case.sources.iter().find(|source| step.stage.is_none() && step.argv.contains(&source.name));
            if let (Some(source), Some(output)) =
                (source.filter(|source| !source.text.contains("#include \"")), step.output())
            {
                bench.workspace.write(output, self.preprocess(runner, &plan, step, source, extent, cut)?)?;
                continue;
            }
            let mut argv = step.argv.clone();
            if let Some(limit) = extent.error_limit
                && matches!(step.stage, Some(Stage::Cudafe | Stage::Cicc))
            {
                argv.splice(1..1, ["--error_limit".into(), limit.to_string()]);
            }
            if cut == Cut::ForHostCode && argv.iter().any(|word| word.ends_with(".cudafe1.cpp")) {
                argv.insert(1, prelude::WITHOUT_HOST_MATH.into());
            }
            let ptx = step
                .input()
                .filter(|_| step.stage == Some(Stage::Ptxas))
                .map(|input| read_text(&folder.join(input)))
                .transpose()?;
            let is_final = std::ptr::eq(step, &steps[steps.len() - 1]) && case.recipe.steps.len() == 1;
            let key = ptx
                .as_ref()
                .filter(|_| is_final)
                .map(|ptx| xxhash_rust::xxh3::xxh3_128(format!("{argv:?}{:?}{ptx}", runner.limits).as_bytes()));
            let result = match key.and_then(|key| self.assembled.lock().get(&key).cloned()) {
                Some(known) => known,
                None => {
                    let outcome = bench.run(runner, plan.process(argv, &folder), step.input())?;
                    let mut result = judge(runner, outcome, &folder, arguments, &|| Ok(plan.clone()))?;
                    if let Some(key) = key {
                        result.cubin = step.output().and_then(|output| std::fs::read(folder.join(output)).ok());
                        self.assembled.lock().put(key, Compiled { cpu: Default::default(), ..result.clone() });
                    }
                    result
                }
            };
            if !compiled.then(Compiled { ptx, ..result }) {
                break;
            }
        }
        Ok(compiled)
    }

    fn preprocess(
        &self,
        runner: &Runner,
        plan: &Plan,
        step: &Step,
        source: &Source,
        extent: &Extent,
        cut: Cut,
    ) -> Result<String> {
        const HEADERS: &str = "headers.cu";
        const PREPROCESSED: &str = "headers.ii";
        let (own_includes, text) = split_includes(&source.text);
        let includes = extent.includes.clone().unwrap_or(own_includes);
        let rename = |word: &String| match word {
            _ if *word == source.name => HEADERS.into(),
            _ if Some(word.as_str()) == step.output() => PREPROCESSED.into(),
            _ => word.clone(),
        };
        let has_only_implicit_headers =
            includes.is_empty() && step.argv.iter().filter(|word| *word == "-include").count() == 1;
        let is_unread = |word: &&String| {
            let name = word.strip_prefix("-D").and_then(|definition| definition.split('=').next());
            has_only_implicit_headers && name.is_some_and(|name| UNREAD_MACROS.contains(&name) && !text.contains(name))
        };
        let argv: Vec<String> =
            step.argv.iter().filter(|word| !is_unread(word)).map(rename).chain(["-dD".into()]).collect();
        let prelude = self.preludes.get((argv.clone(), includes.clone()), || {
            let workspace = Workspace::new()?;
            workspace.write(HEADERS, includes)?;
            let outcome = runner.with_limits(Default::default()).run(&plan.process(argv, workspace.path()))?;
            if outcome.status != 0 {
                bail!(Refused(outcome.output));
            }
            Ok(Prelude::new(&read_text(&workspace.path().join(PREPROCESSED))?))
        })?;
        Ok(prelude.prepend(&source.name, &text, cut))
    }
}
