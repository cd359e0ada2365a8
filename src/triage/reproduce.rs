//! Makes the real nvcc show a failure.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Analysis, Lab, Validity};
use crate::failure::{Comparisons, Compiler, Input, Observation, compare};
use crate::nvcc::{Case, Extent, Recipe, host_compiler_version};
use crate::process::Limits;
use crate::verdict::{Compiled, Failure, Kind, Verdict, diagnostics};

/// A command that passes is repeated for this long, in case its crash comes and goes.
const PATIENCE: Duration = Duration::from_secs(4);
pub(super) const MOST_ATTEMPTS: u32 = 8;

/// A failure that the real nvcc command has shown.
#[derive(Clone, Debug)]
pub struct Confirmed {
    pub failure: Failure,
    pub compiled: Compiled,
    pub limits: Limits,
    /// The number of runs that it took.
    pub attempts: u32,
    /// It passed the usual limit, and has not had the longer one that its size may call for.
    pub may_be_only_slow: bool,
}

impl Confirmed {
    pub fn of(compiled: Compiled, limits: Limits) -> Option<Self> {
        Some(Self {
            failure: compiled.verdict.failure()?.clone(),
            compiled,
            limits,
            attempts: 1,
            may_be_only_slow: false,
        })
    }
}

pub enum Reproduced {
    Failure(Box<Confirmed>),
    NoFailure(Box<Observation>),
}

/// How hard a user's command is tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Once,
    /// Several times, in case its crash comes and goes.
    Repeated,
    /// The same, but a large input gets only the usual limits: a reduction is the quicker way to tell a hang from slowness.
    BeforeReducing,
}

impl Lab<'_> {
    /// Runs a user's command, and compares it with other builds if it does not fail by itself.
    pub fn reproduce(
        self,
        recipe: &Recipe,
        cwd: &Path,
        effort: Effort,
        comparisons: &Comparisons,
    ) -> Result<Reproduced> {
        let (started, mut attempts) = (Instant::now(), 0);
        let (compiled, limits) = loop {
            attempts += 1;
            let (compiled, limits) = match effort {
                Effort::BeforeReducing => (self.driver().compile_in_place_once(recipe, cwd)?.0, self.runner.limits),
                _ => self.driver().compile_in_place(recipe, cwd)?,
            };
            let is_repeated = effort != Effort::Once && comparisons.baseline.is_none() && attempts < MOST_ATTEMPTS;
            if compiled.verdict != Verdict::Pass || !is_repeated || started.elapsed() > PATIENCE {
                break (compiled, limits);
            }
        };
        let is_source = |file: &str| recipe.steps.iter().any(|step| step.sources().any(|source| source == file));
        let has_reached_source = diagnostics(&compiled.output)
            .iter()
            .find(|found| found.is_error)
            .is_some_and(|error| is_source(&error.file));
        if compiled.verdict == Verdict::Rejected && !has_reached_source {
            self.driver().check_health(&recipe.steps[0])?;
        }
        let runner = self.runner.with_limits(limits);
        let observation = compare(
            Compiler { runner: &runner, ..self.compiler() },
            Input::in_folder(recipe, cwd),
            compiled,
            comparisons,
        )?;
        Ok(match self.conclude(recipe, observation, limits)? {
            Reproduced::Failure(found) => {
                let attempts = if found.failure.comparison.is_some() { 1 } else { attempts };
                Reproduced::Failure(
                    Confirmed { attempts, may_be_only_slow: effort == Effort::BeforeReducing, ..*found }.into(),
                )
            }
            other => other,
        })
    }

    /// Whether a changed command or file of the user's still has `failure`, works, or does something else.
    pub fn verdict_in_place(self, recipe: &Recipe, cwd: &Path, failure: &Failure) -> Result<Verdict> {
        Ok(match failure.comparison {
            Some(_) => self.compiler().observe(Input::in_folder(recipe, cwd), failure)?.verdict,
            None => self.driver().compile_in_place(recipe, cwd)?.0.verdict,
        })
    }

    /// Fails where the installation is at fault.
    pub(super) fn conclude(self, recipe: &Recipe, observation: Observation, limits: Limits) -> Result<Reproduced> {
        let Some(confirmed) = Confirmed::of(observation.compiled.clone(), limits) else {
            return Ok(Reproduced::NoFailure(observation.into()));
        };
        if self.fails_on_anything(recipe, &confirmed.failure)? {
            bail!(
                "a trivial kernel fails in the same way under these options, so the installation is at fault:\n{}",
                confirmed.compiled.output.trim()
            );
        }
        Ok(Reproduced::Failure(confirmed.into()))
    }

    /// Whether a trivial kernel fails alike under the same options.
    fn fails_on_anything(self, recipe: &Recipe, failure: &Failure) -> Result<bool> {
        let Some(last_stage) = failure.rules().last_stage else { return Ok(false) };
        let extent = Extent { last_stage: Some(last_stage), ..Extent::default() };
        // The fast path leaves out most of the headers, and those may be what is rejected.
        let compiler =
            Compiler { extent: Some(&extent).filter(|_| failure.kind != Kind::RejectsValid), ..self.compiler() };
        Ok(compiler.observe(Input::of(&recipe.trivial_case()), failure)?.verdict.is(failure))
    }

    /// A failure that the case shows by itself. `None` also where the installation is at fault.
    pub fn confirm(self, case: &Case) -> Result<Option<Confirmed>> {
        let Some(confirmed) = Confirmed::of(self.driver().compile(case)?, self.runner.limits) else { return Ok(None) };
        Ok((!self.fails_on_anything(&case.recipe, &confirmed.failure)?).then_some(confirmed))
    }

    /// The same for a case that is known to have had `failure`, which may take a comparison to see.
    pub fn confirm_as(self, case: &Case, failure: &Failure) -> Result<Option<Confirmed>> {
        if failure.comparison.is_none() {
            return self.confirm(case);
        }
        Ok(Confirmed::of(failure.model().confirm(self.compiler(), Input::of(case), failure)?, self.runner.limits))
    }

    /// All that can be said of a case as it stands. `input` is what the rules that generated it say of it.
    pub fn describe(self, case: Case, confirmed: &Confirmed, input: Validity) -> Result<Analysis> {
        let compiler = self.driver().host_compiler(&case.recipe.steps[0])?;
        let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
        let system =
            release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME=")).unwrap_or("Linux").trim_matches('"');
        let mut analysis = Analysis {
            failure: confirmed.failure.clone(),
            original_tokens: case.tokens(),
            case,
            toolkit: self.fast.toolkit.version,
            toolkit_build: self.fast.toolkit.build.to_string(),
            host_compiler: host_compiler_version(self.runner, &compiler)?,
            system: format!("{system}, {}", std::env::consts::ARCH),
            output: confirmed.compiled.output.lines().take(200).join("\n"),
            input,
            evidence: Vec::new(),
            is_generated: input != Validity::Unknown,
            generated_lines: confirmed.compiled.generated_lines.clone(),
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
            catalogued: None,
        };
        if input != Validity::Unknown || confirmed.failure.after_errors {
            self.weigh_evidence(&mut analysis)?;
        }
        Ok(analysis)
    }
}
