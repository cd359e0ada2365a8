//! Makes the real nvcc show a failure.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Analysis, Lab, Outcome, Validity};
use crate::generate::WRONG_VALUE;
use crate::minimize::{parallel_find, parallel_map};
use crate::nvcc::{Arguments, Case, Driver, FastPath, Recipe, host_compiler_version, nvrtc};
use crate::process::{Limits, Runner};
use crate::toolkit::{BuildId, Toolkit};
use crate::verdict::{Compiled, Failure, Kind, Stage, Verdict};

/// A command that passes is repeated for this long, in case its crash comes and goes.
const PATIENCE: Duration = Duration::from_secs(4);
const MOST_ATTEMPTS: u32 = 8;
const ENABLING_FLAGS: [&str; 2] = ["--expt-relaxed-constexpr", "--extended-lambda"];
const COMMON_FLAGS: [&[&str]; 5] =
    [&["-G"], &["-rdc=true"], &["--use_fast_math", "-lineinfo"], &["-Xptxas", "-O0"], &["-maxrregcount=32"]];

/// A failure that the real nvcc command has shown.
#[derive(Clone, Debug)]
pub struct Confirmed {
    pub failure: Failure,
    pub compiled: Compiled,
    pub limits: Limits,
    /// The number of runs that it took.
    pub attempts: u32,
}

impl Confirmed {
    fn new(
        lab: Lab,
        recipe: &Recipe,
        compiled: Compiled,
        limits: Limits,
        attempts: u32,
    ) -> Result<Result<Self, Compiled>> {
        let Some(failure) = compiled.verdict.failure().cloned() else { return Ok(Err(compiled)) };
        if lab.fast.fails_on_anything(lab.runner, recipe, &failure)? {
            bail!(
                "a trivial kernel fails in the same way under these options, so the installation is at fault:\n{}",
                compiled.output.trim()
            );
        }
        Ok(Ok(Self { failure, compiled, limits, attempts }))
    }
}

impl Lab<'_> {
    /// Runs a user's command, once unless `patiently`. Without a failure, gives what it came to.
    pub fn reproduce(self, recipe: &Recipe, cwd: &Path, patiently: bool) -> Result<Result<Confirmed, Compiled>> {
        self.repeat(recipe, patiently, || self.driver().compile_in_place(recipe, cwd))
    }

    /// The same, but a large input gets only the usual limits: a reduction is the quicker way to tell a hang from slowness.
    pub fn reproduce_for_reducing(self, recipe: &Recipe, cwd: &Path) -> Result<Result<Confirmed, Compiled>> {
        self.repeat(recipe, true, || Ok((self.driver().compile_in_place_once(recipe, cwd)?.0, self.runner.limits)))
    }

    fn repeat(
        self,
        recipe: &Recipe,
        patiently: bool,
        run: impl Fn() -> Result<(Compiled, Limits)>,
    ) -> Result<Result<Confirmed, Compiled>> {
        let started = Instant::now();
        for attempt in 1.. {
            let (compiled, limits) = run()?;
            if compiled.verdict == Verdict::Rejected {
                self.driver().check_health(&recipe.steps[0])?;
            }
            if compiled.verdict != Verdict::Pass
                || !patiently
                || attempt == MOST_ATTEMPTS
                || started.elapsed() > PATIENCE
            {
                return Confirmed::new(self, recipe, compiled, limits, attempt);
            }
        }
        unreachable!("the attempts are bounded")
    }

    /// `None` also where the installation is at fault.
    pub fn confirm(self, case: &Case) -> Result<Option<Confirmed>> {
        let compiled = self.driver().compile(case)?;
        let Some(failure) = compiled.verdict.failure().cloned() else { return Ok(None) };
        let is_real = !self.fast.fails_on_anything(self.runner, &case.recipe, &failure)?;
        Ok(is_real.then_some(Confirmed { failure, compiled, limits: self.runner.limits, attempts: 1 }))
    }

    /// All that can be said of a case as it stands.
    pub fn describe(self, case: Case, confirmed: &Confirmed, input: Validity) -> Result<Analysis> {
        let compiler = self.driver().host_compiler(&case.recipe.steps[0])?;
        let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
        let system =
            release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME=")).unwrap_or("Linux").trim_matches('"');
        let (input, evidence) = match input {
            _ if confirmed.failure.after_errors => {
                (Validity::Invalid, Some("the compiler reports ordinary errors before it fails"))
            }
            Validity::Invalid => (input, Some("it was generated with a rule for invalid code")),
            Validity::Valid => {
                (input, Some("it was generated from rules for valid code, and the compiler reports no error in it"))
            }
            Validity::Unknown => (input, None),
        };
        Ok(Analysis {
            failure: confirmed.failure.clone(),
            original_tokens: case.tokens(),
            case,
            toolkit: self.fast.toolkit.version,
            toolkit_build: self.fast.toolkit.build.to_string(),
            host_compiler: host_compiler_version(self.runner, &compiler)?,
            system: format!("{system}, {}", std::env::consts::ARCH),
            output: confirmed.compiled.output.lines().take(200).join("\n"),
            input,
            evidence: evidence.into_iter().map(String::from).collect(),
            is_host_compilers: false,
            is_minimized: false,
            oracle_calls: 0,
            seconds: 0.0,
            cpu_limit_seconds: confirmed.limits.cpu.as_secs(),
            memory_limit_bytes: confirmed.limits.memory,
            rate: None,
            ptx: None,
            culprit_flags: Vec::new(),
            trials: Vec::new(),
            matrix: Vec::new(),
            control: None,
            aliases: Vec::new(),
            difference: None,
        })
    }
}

/// What came of looking for the command under which a file fails.
pub enum Search {
    Found {
        toolkit: Toolkit,
        recipe: Recipe,
        confirmed: Box<Confirmed>,
    },
    /// One line for each toolkit.
    Compiles {
        tried: Vec<String>,
    },
    Rejected {
        output: String,
    },
}

impl Search {
    pub fn run(file: &str, cwd: &Path, toolkits: &[Toolkit], runner: &Runner, jobs: usize) -> Result<Self> {
        let language: &[&str] = if file.ends_with(".cu") || file.ends_with(".ptx") { &[] } else { &["-x", "cu"] };
        let plain = Arguments::parse(
            [if file.ends_with(".ptx") { "-cubin" } else { "-c" }].iter().chain(language).chain(&[file]).copied(),
        );
        let dialects = [
            plain.clone(),
            plain.with(ENABLING_FLAGS),
            plain.with(["-std=c++20"]),
            plain.with(["-std=c++20", "-rdc=true"]).with(ENABLING_FLAGS),
        ];
        let (mut tried, mut complaint) = (Vec::new(), None);
        for toolkit in toolkits {
            let lab = Lab { fast: &FastPath::new(toolkit.clone()), matrix: &[], runner, jobs };
            let driver = lab.driver();
            driver.check_health(&plain)?;
            let attempt = |arguments: &Arguments| {
                let recipe = Recipe::of(arguments.clone());
                let (compiled, limits) = driver.compile_in_place(&recipe, cwd)?;
                Ok(Confirmed::new(lab, &recipe, compiled, limits, 1)?.map(|confirmed| Self::Found {
                    toolkit: toolkit.clone(),
                    recipe,
                    confirmed: confirmed.into(),
                }))
            };
            // Which dialect the file is written in shows on the oldest architecture, or else on the newest.
            let extremes = toolkit.architectures.first().into_iter().chain(toolkit.architectures.last());
            let probes =
                extremes.flat_map(|&arch| dialects.iter().map(move |dialect| dialect.with_arch(arch))).collect_vec();
            let mut dialect = None;
            for chunk in probes.chunks(jobs.max(1)) {
                for (probe, result) in chunk.iter().zip(parallel_map(jobs, chunk, attempt)?) {
                    match result {
                        Ok(found) => return Ok(found),
                        Err(compiled) if compiled.verdict == Verdict::Pass => {
                            dialect = dialect.or(Some(probe.clone()));
                        }
                        Err(compiled) => complaint = complaint.or(Some(compiled.output)),
                    }
                }
                if dialect.is_some() {
                    break;
                }
            }
            let (compiles, base) = (dialect.is_some(), dialect.unwrap_or_else(|| probes[dialects.len() - 1].clone()));
            let targets = toolkit.targets()?.into_iter().filter(|arch| arch.suffix != Some('f')).collect_vec();
            let by_flag = COMMON_FLAGS
                .iter()
                .map(|flags| base.with(flags.iter().copied()))
                .chain([base.with(["-std=c++20"])])
                .filter(|_| compiles);
            let variants =
                targets.iter().map(|&arch| base.with_mode("-cubin").with_arch(arch)).chain(by_flag).collect_vec();
            let passed = std::sync::atomic::AtomicBool::new(compiles);
            let found = parallel_find(jobs, &variants, |variant| {
                let result = attempt(variant)?;
                passed.fetch_or(
                    result.as_ref().is_err_and(|compiled| compiled.verdict == Verdict::Pass),
                    std::sync::atomic::Ordering::Relaxed,
                );
                Ok(result.ok())
            })?;
            if let Some(found) = found {
                return Ok(found);
            }
            let flags = COMMON_FLAGS.iter().map(|flags| flags.join(" ")).join("; ");
            tried.extend(passed.into_inner().then(|| {
                format!("CUDA {}: {}; and with {flags}; -std=c++20", toolkit.version, targets.iter().join(", "))
            }));
        }
        Ok(match complaint.filter(|_| tried.is_empty()) {
            Some(output) => Self::Rejected { output },
            None => Self::Compiles { tried },
        })
    }
}

/// Whether the stage comes after the front end, which has then accepted the input.
pub(super) fn is_past_front_end(failure: &Failure) -> bool {
    matches!(failure.stage, Stage::Ptxas | Stage::Fatbinary | Stage::Nvlink)
}

/// What became of a finding's case on one build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replayed {
    pub build: BuildId,
    pub outcome: Outcome,
    /// With the signature that the bug has on this build, if it shows.
    pub failure: Option<Box<Failure>>,
}

impl Replayed {
    pub fn unsupported(build: BuildId) -> Self {
        Self { build, outcome: Outcome::Unsupported, failure: None }
    }
}

/// Compiles a finding's case with another toolkit's real nvcc.
pub fn replay(driver: Driver, analysis: &Analysis, has_gpu: bool) -> Result<Replayed> {
    let mut replayed = Replayed::unsupported(driver.toolkit.build);
    let (case, is_wrong_code) = (&analysis.case, analysis.failure.kind == Kind::WrongCode);
    let knows_architectures =
        case.recipe.steps.iter().flat_map(Arguments::architectures).all(|arch| driver.toolkit.supports(arch));
    if !knows_architectures
        || is_wrong_code && !has_gpu
        || case.recipe.nvrtc && nvrtc::library(driver.toolkit).is_none()
    {
        return Ok(replayed);
    }
    let limits = Limits {
        cpu: Duration::from_secs(analysis.cpu_limit_seconds),
        memory: analysis.memory_limit_bytes,
        ..driver.runner.limits
    };
    let driver = Driver { runner: &driver.runner.with_limits(limits), ..driver };
    for _ in 0..if analysis.rate.is_some() { 4 * MOST_ATTEMPTS } else { 1 } {
        let compiled = driver.compile(case)?;
        replayed.outcome = if is_wrong_code && compiled.output.contains(WRONG_VALUE) {
            Outcome::Same
        } else {
            Outcome::of(&compiled.verdict, &analysis.failure)
        };
        replayed.failure =
            compiled.verdict.failure().filter(|found| found.resembles(&analysis.failure)).cloned().map(Box::new);
        if replayed.outcome != Outcome::Pass {
            break;
        }
    }
    Ok(replayed)
}
