mod advice;
mod input;
mod output;
mod script;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

pub(super) use self::input::InputOptions;
use self::input::{Input, Target};
use self::output::Checkpoints;
pub(super) use self::output::print_result;
use super::check::LimitOptions;
use super::comparison::ComparisonOptions;
use super::options::{JobsOption, StateOption};
use super::standing::{all_releases, print_standing, suggest_all_releases};
use super::terminal::{end_progress, say, warn_of_typography};
use super::{DONE, NEGATIVE};
use crate::advice::{Advisor, Thoroughness};
use crate::campaign::parse_duration;
use crate::failure::{self, Observation};
use crate::minimize::NotInteresting;
use crate::nvcc::{FastPath, Recipe};
use crate::process::{Runner, Stop, Workspace};
use crate::report::{Destination, Product};
use crate::syntax::count_tokens;
use crate::toolkit::{self, Toolkit};
use crate::triage::{
    Analysis, Confirmed, Effort, InputOrigin, Lab, OnlySlow, Reproduced, Search, isolate_flags, isolate_source,
};
use crate::verdict::{Kind, Verdict};

/// Shrink a file that breaks the compiler to a few lines, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ciccada minimize -- nvcc -c -O3 -arch=sm_80 -Iinclude crash.cu
  ciccada minimize build.log
  ciccada minimize crash.cu
  ciccada minimize --nvrtc kernel.cu -- -arch=sm_80
  ciccada minimize --compile-commands build src/crash.cu
  ciccada minimize --run -- nvcc -O2 main.cu -o app '&&' ./app 64
  ciccada minimize --test ./interesting.sh crash.f90")]
pub struct Arguments {
    #[command(flatten)]
    input: InputOptions,
    /// The folder for the report. Unfinished work is kept in DIR.private, and the same command resumes it
    #[arg(long, value_name = "DIR", default_value = "ciccada-report")]
    out: PathBuf,
    #[command(flatten)]
    jobs: JobsOption,
    /// Do not try the result on other architectures and installed toolkits
    #[arg(long)]
    no_matrix: bool,
    /// Releases to install, if need be, and to add to the matrix
    #[arg(long, value_name = "T", value_delimiter = ',', conflicts_with = "no_matrix")]
    also: Vec<String>,
    /// How many changes to your options and files are tried, to find some with which the command works
    #[arg(long, value_name = "HOW_MANY", env = "CICCADA_WORKAROUNDS", default_value = "likely")]
    workarounds: Thoroughness,
    /// Install every release from 12.0 on (0.5 GB each), and add it to the matrix, to find the first bad and first fixed
    #[arg(long, conflicts_with = "no_matrix")]
    all_releases: bool,
    #[command(flatten)]
    state: StateOption,
    /// Stop after this long, and keep the best case reached
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,
    /// An interestingness test with C-Vise's conventions, for any compiler and language
    #[arg(long, value_name = "SCRIPT", requires = "files", conflicts_with_all = ["compile_commands", "step", "good", "good_args", "baseline", "toolkit"])]
    test: Option<PathBuf>,
    /// A version of the source that works: also isolate the least change that breaks it
    #[arg(long, value_name = "FILE")]
    good: Option<PathBuf>,
    #[command(flatten)]
    comparison: ComparisonOptions,
    #[command(flatten)]
    limits: LimitOptions,
}

/// A failure, and where its command runs.
struct Subject {
    toolkit: Toolkit,
    recipe: Recipe,
    cwd: PathBuf,
    confirmed: Confirmed,
    /// The toolkits that it may be compared with.
    references: Vec<Arc<FastPath>>,
    destination: Destination,
    /// Holds the source that was made from a preprocessed file.
    _workspace: Option<Workspace>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let interrupt = Stop::on_signals()?;
        let runner = Runner { limits: self.limits.limits()?, stop: interrupt.clone(), confinement: None };
        let budget = interrupt.within(self.time);
        let result = match &self.test {
            Some(script) => {
                script::run(script, &self.input.files, &self.out, &runner.with_stop(budget), self.jobs.count())
            }
            None => {
                self.find_failure(&runner)?.map_or(Ok(NEGATIVE), |subject| self.minimize(subject, &runner, &budget))
            }
        };
        match result {
            Err(error) if error.is::<NotInteresting>() => {
                tracing::error!(
                    "{}",
                    if self.test.is_some() {
                        "the test does not find the unchanged files interesting"
                    } else {
                        "the failure does not show once the source is copied to another folder, or no reduced case could be confirmed"
                    }
                );
                Ok(NEGATIVE)
            }
            Err(error) if error.is::<OnlySlow>() => {
                say!("Nothing to minimize: {error}.");
                Ok(NEGATIVE)
            }
            result => result,
        }
    }

    fn find_failure(&self, runner: &Runner) -> Result<Option<Subject>> {
        let Input { target, cwd, files, workspace } = self.input.read(runner)?;
        let destination = self.claim_destination(files.clone())?;
        let first = match &target {
            Target::Command { toolkit, .. } => toolkit,
            Target::File { toolkits, .. } => &toolkits[0],
        };
        let (comparisons, references) = self.comparison.resolve(first, self.input.run)?;
        let subject = |toolkit, recipe, confirmed| {
            let (cwd, references) = (cwd.clone(), references.clone());
            Some(Subject { toolkit, recipe, cwd, confirmed, references, destination, _workspace: workspace })
        };
        match target {
            Target::Command { toolkit, recipe } => {
                let fast = FastPath::new(toolkit.clone());
                let lab = Lab { references: &references, jobs: self.jobs.count(), ..Lab::new(&fast, runner) };
                match lab.reproduce(&recipe, &cwd, Effort::BeforeReducing, &comparisons)? {
                    Reproduced::Failure(confirmed) => return Ok(subject(toolkit, recipe, *confirmed)),
                    Reproduced::NoFailure(seen) if seen.compiled.verdict == Verdict::Rejected => {
                        print_ordinary_error(&seen, files)?
                    }
                    Reproduced::NoFailure(seen) => {
                        let tried = recipe.steps.iter().map(|step| step.words().join(" ")).join(" && nvcc ");
                        let what =
                            if self.input.run { "the program builds and does not crash" } else { "this compiles" };
                        let explanation =
                            seen.explanation.unwrap_or_else(|| format!("Tried, several times: nvcc {tried}"));
                        say!("Nothing to minimize: {what} with CUDA {}. {explanation}", toolkit.version);
                    }
                }
            }
            Target::File { name, toolkits } => {
                tracing::info!("searching for a command under which {} fails", files[0].display());
                match Search::run(&name, &cwd, &toolkits, &references, &comparisons, runner, self.jobs.count())? {
                    Search::Found { toolkit, recipe, confirmed } => return Ok(subject(toolkit, recipe, *confirmed)),
                    Search::Compiles { tried } => {
                        say!("Nothing to minimize: no failure showed. Tried:\n  {}", tried.join("\n  "))
                    }
                    Search::Rejected(seen) => print_ordinary_error(&seen, files)?,
                }
            }
        }
        Ok(None)
    }

    fn claim_destination(&self, inputs: impl IntoIterator<Item = PathBuf>) -> Result<Destination> {
        Destination::claim(&self.out, Product::Report, inputs.into_iter().chain(self.good.clone()))
    }

    fn matrix(&self, own: &Arc<FastPath>, references: &[Arc<FastPath>]) -> Result<Vec<Arc<FastPath>>> {
        if self.no_matrix {
            return Ok(Vec::new());
        }
        let mut asked: Vec<Toolkit> = self.also.iter().map(|name| toolkit::find(Some(name))).try_collect()?;
        asked.extend(self.all_releases.then(all_releases).into_iter().flatten());
        let others = references.iter().cloned().chain(asked.into_iter().map(FastPath::new).map(Arc::new));
        Ok([own.clone()]
            .into_iter()
            .chain(others)
            .unique_by(|fast| fast.toolkit.build)
            .sorted_by_key(|fast| fast.toolkit.build)
            .collect())
    }

    fn minimize(&self, subject: Subject, runner: &Runner, budget: &Stop) -> Result<ExitCode> {
        let fast = Arc::new(FastPath::new(subject.toolkit.clone()));
        let lab = Lab {
            fast: &fast,
            matrix: &self.matrix(&fast, &subject.references)?,
            references: &subject.references,
            runner,
            jobs: self.jobs.count(),
        };
        tracing::info!("CUDA {} fails: {}", subject.toolkit.version, subject.confirmed.failure.title);
        let difference = self.difference(lab, &subject)?;
        let (mut destination, input) = (subject.destination, failure::Input::in_folder(&subject.recipe, &subject.cwd));
        // Ctrl-C only ends the reducing: what was reached is still confirmed and written.
        let lab = Lab { runner: &runner.with_stop(Stop::default()), ..lab };
        let checkpoints = Checkpoints::new(&mut destination);
        let minimized = lab.minimize(input, subject.confirmed, InputOrigin::User, budget, &checkpoints)?;
        let first_step = checkpoints.into_first_step();
        end_progress();
        let analysis = Analysis { difference, ..minimized.analysis.clone() };
        let (entry, recognition) = self.state.look_up(lab, analysis.clone());
        let folder = destination.finish(&entry)?;
        print_result(&analysis, &folder)?;
        print_standing(&recognition, &analysis)?;
        if !self.all_releases {
            suggest_all_releases(&analysis)?;
        }
        if !analysis.is_minimized && !budget.is_requested() {
            say!("it still needs your headers: the failure does not show once they are preprocessed");
        } else if !analysis.is_minimized {
            let best: usize = destination.best_case().iter().map(|source| count_tokens(&source.text)).sum();
            say!("it was stopped early, at {best} tokens; the same command goes on from here");
        }
        if !budget.is_requested() {
            let lab = Lab { runner: &runner.with_stop(budget.clone()), ..lab };
            let mut advisor = Advisor::new(lab, &subject.recipe, &subject.cwd, &minimized);
            if subject._workspace.is_some() {
                advisor.forget_places();
            }
            advice::print(&advisor, first_step.as_deref(), self.workarounds, &destination);
        }
        if !budget.is_requested() {
            for analysis in lab.other_failures(&minimized, budget)? {
                let (entry, recognition) = self.state.look_up(lab, analysis);
                let folder = destination.add_other(&entry)?;
                say!("also met on the way: {}", entry.finding.title);
                if let Some(known) = recognition.sentences(entry.analysis.toolkit).first() {
                    say!("{known}");
                }
                output::print_place(&entry.analysis, &folder)?;
                if !entry.analysis.is_minimized {
                    say!("PRIVATE.txt there says how to finish it");
                }
            }
        }
        Ok(DONE)
    }

    fn difference(&self, lab: Lab, subject: &Subject) -> Result<Option<String>> {
        let Subject { recipe, cwd, confirmed: Confirmed { failure, .. }, .. } = subject;
        let by_source = self.good.as_ref().map(|good| isolate_source(lab, recipe, cwd, failure, good)).transpose()?;
        // A wrong result has had these options among its references.
        let good_options = self.comparison.good_options()?.filter(|_| failure.kind != Kind::WrongCode);
        let by_flags = good_options.map(|good| isolate_flags(lab, recipe, cwd, failure, &good));
        Ok(by_source.into_iter().chain(by_flags.transpose()?).reduce(|a, b| a + &b))
    }
}

fn print_ordinary_error(seen: &Observation, sources: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    say!(
        "This is an ordinary error, and nothing shows it to be a failure of the compiler:\n{}",
        seen.compiled.output.trim_end()
    );
    if let Some(explanation) = &seen.explanation {
        say!("{explanation}");
    }
    warn_of_typography(sources);
    Ok(())
}
