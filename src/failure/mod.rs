//! The kinds of failure. Each says in one file how it is observed, what keeps its reduction honest, which other
//! builds are worth trying, and how it is described and replayed. To the rest of the code they are all one thing.

mod checked_kernel;
mod compiler;
mod crash;
mod exhaustion;
mod program_crash;
mod regression;
mod rejection;
mod wrong_result;

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

pub use compiler::{Compiler, Files, Input};

use crate::nvcc::{Arguments, Case, HostCheck};
use crate::process::Limits;
use crate::syntax::Source;
use crate::toolkit::BuildId;
use crate::verdict::{Compiled, Failure, Kind, Stage, Verdict};

/// A candidate that takes this many times as long as the input did is given up.
const SLOWDOWN: u32 = 4;
pub const LEAST_CPU_LIMIT: Duration = Duration::from_secs(2);
const FLAKY_ATTEMPTS: u32 = 6;

/// In every method, `failure` is the one that is being reduced or reported.
pub trait Model: Sync {
    fn rules(&self, failure: &Failure) -> Rules;

    fn describe(&self, facts: &Facts) -> Description;

    fn replay(&self, facts: &Facts) -> Result<Replay>;

    fn needs(&self, _failure: &Failure) -> Needs {
        Needs::default()
    }

    /// Builds the input, and gives a finding if it has the symptom or fails outright.
    fn observe(&self, compiler: Compiler, input: Input, _failure: &Failure) -> Result<Compiled> {
        compiler.compile(input)
    }

    /// The same for a report, with every claim of the finding checked afresh.
    fn confirm(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        self.observe(compiler, input, failure)
    }

    /// Whether what a candidate with these sources shows is the failure.
    fn is_same(&self, found: &Failure, failure: &Failure, _sources: &[Source]) -> bool {
        found.id == failure.id
    }

    /// Whether a candidate that has the symptom passes the checks that are particular to this kind.
    fn is_sound(&self, _compiler: Compiler, _input: Input, _failure: &Failure) -> Result<bool> {
        Ok(true)
    }

    /// The ways to test a candidate, cheapest first. The input failed under `limits`, and took `cpu`.
    fn ladder(&self, limits: Limits, cpu: Duration, is_flaky: bool) -> Vec<Rung> {
        let limits = Limits { cpu: (cpu * SLOWDOWN).clamp(LEAST_CPU_LIMIT.min(limits.cpu), limits.cpu), ..limits };
        // A forked tool has one address layout, so a crash that depends on it needs fresh processes.
        let steady = [Backend::Fast, Backend::Driver { attempts: 1 }].into_iter().filter(|_| !is_flaky);
        steady.chain([Backend::Driver { attempts: FLAKY_ATTEMPTS }]).map(|backend| Rung { backend, limits }).collect()
    }

    /// The limits for a candidate of this size.
    fn limits_for(&self, limits: Limits, _bytes: usize) -> Limits {
        limits
    }

    /// A case to try in place of a result that ended well after `cpu`, when it was to be confirmed.
    fn strengthened(&self, _case: &Case, _failure: &Failure, _cpu: Duration, _limits: Limits) -> Option<Case> {
        None
    }

    /// A `main` that may show the failure with less of the program than the input's own.
    fn simpler_main(&self, _compiler: Compiler, _input: Input, _failure: &Failure) -> Result<Option<String>> {
        Ok(None)
    }
}

impl Failure {
    pub fn model(&self) -> &'static dyn Model {
        match self.kind {
            Kind::Signal if self.stage == Stage::Program => &program_crash::ProgramCrash,
            Kind::Signal | Kind::InternalError | Kind::BadOutput => &crash::Crash,
            Kind::Hang | Kind::OutOfMemory => &exhaustion::Exhaustion,
            Kind::RejectsValid => &rejection::RejectsValid,
            Kind::Regression => &regression::Regression,
            Kind::WrongCode if self.comparison.is_some() => &wrong_result::WrongResult,
            Kind::WrongCode => &checked_kernel::CheckedKernel,
        }
    }

    pub fn rules(&self) -> Rules {
        self.model().rules(self)
    }
}

/// What it takes to observe a failure, beside the toolkit that has it.
#[derive(Default)]
pub struct Needs {
    pub gpu: bool,
    pub toolkit: Option<BuildId>,
}

/// How a failure is reduced, and what is tried on the result.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The last stage that a test has to run. `None` for all of them, and the program.
    pub last_stage: Option<Stage>,
    /// The C++ compilers that may have no new complaint about a candidate.
    pub host_checks: Vec<HostCheck>,
    /// They are asked from the first candidate on, however slow that is on library text.
    pub checks_library_text: bool,
    pub controls: Controls,
    /// The oldest release that has the failure must keep it, and the oldest that has not must go on compiling the case.
    pub follows_releases: bool,
    /// One run shows it or not, and takes long.
    pub is_expensive: bool,
    pub architecture: Architecture,
    /// Each is added to the reduced case, to see whether it helps.
    pub other_options: &'static [&'static [&'static str]],
}

/// What other options, under which the input works, must do with a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controls {
    None,
    /// Give no ordinary error, which the failing stage may have hidden.
    Compile,
    /// Build a program that runs to its end.
    Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// The case gets the plainest one that fails, and the matrix has all.
    Any,
    /// It is left out if it can be, and the matrix has only one.
    Irrelevant,
    /// Only the input's own will do.
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The stages up to the failing one, with a slim prelude.
    Fast,
    /// The real nvcc, so many times before a candidate counts as passing.
    Driver { attempts: u32 },
}

#[derive(Clone, Copy, Debug)]
pub struct Rung {
    pub backend: Backend,
    pub limits: Limits,
}

/// What a description or a script is made from.
pub struct Facts<'a> {
    pub failure: &'a Failure,
    pub case: &'a Case,
    pub limits: Limits,
    pub is_valid: bool,
}

/// Plain sentences for a report.
#[derive(Serialize)]
pub struct Description {
    /// What the reader must know first.
    pub caveat: Option<String>,
    pub expected: String,
    pub happened: String,
}

/// The parts of `repro.sh`, in shell. The tests can read `$status` and the file `output`.
#[derive(Default)]
pub struct Replay {
    /// Lines to run first.
    pub setup: String,
    /// Goes before the failing command, in its subshell.
    pub prefix: String,
    /// Options to add to each nvcc call.
    pub options: &'static [&'static str],
    /// Goes after the failing command, in its subshell.
    pub suffix: String,
    /// Succeeds if the bug shows.
    pub shows: String,
    /// Succeeds if the case works. By default, that is if the command does.
    pub works: Option<String>,
}

/// What a command that does not fail by itself is compared with.
#[derive(Clone, Debug, Default)]
pub struct Comparisons {
    pub baseline: Option<BuildId>,
    /// Options under which the program's results are right.
    pub good_options: Option<Arguments>,
    pub has_gpu: bool,
}

/// Why builds of a program give different results, where no compiler is to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A race, a bad access or other undefined behaviour.
    Program,
    Rounding,
    RunToRun,
}

/// A finding, or else what was compared and why that gave none.
#[derive(Debug)]
pub struct Observation {
    pub compiled: Compiled,
    pub explanation: Option<String>,
    pub cause: Option<Cause>,
}

impl Observation {
    pub fn of(compiled: Compiled) -> Self {
        Self { compiled, explanation: None, cause: None }
    }

    fn explained(compiled: Compiled, explanation: impl Into<String>) -> Self {
        Self { explanation: Some(explanation.into()), ..Self::of(compiled) }
    }
}

/// Looks for the failures that only a comparison shows. `compiled` is what the real nvcc made of the input.
pub fn compare(compiler: Compiler, input: Input, compiled: Compiled, comparisons: &Comparisons) -> Result<Observation> {
    match (&compiled.verdict, comparisons.baseline) {
        (Verdict::Rejected, baseline) => rejection::detect(compiler, input, compiled, baseline),
        (Verdict::Pass, _) if input.recipe.run.is_some() => {
            wrong_result::detect(compiler, input, compiled, comparisons)
        }
        (Verdict::Pass, Some(baseline)) => regression::detect(compiler, input, compiled, baseline),
        _ => Ok(Observation::of(compiled)),
    }
}
