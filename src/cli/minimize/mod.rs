mod input;
mod output;
mod script;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;

use self::input::{Input, InputOptions, Target};
pub(super) use self::output::print_result;
use self::output::reduce_resuming;
use super::check::LimitOptions;
use super::options::JobsOption;
use super::terminal::{end_progress, say, warn_of_typography};
use super::{DONE, NEGATIVE};
use crate::campaign::parse_duration;
use crate::minimize::NotInteresting;
use crate::nvcc::{self, FastPath, Recipe};
use crate::process::{Runner, Stop, Workspace};
use crate::report::{Destination, Product};
use crate::store::{Entry, Finding};
use crate::syntax::count_tokens;
use crate::toolkit::{self, Toolkit};
use crate::triage::{Analysis, Confirmed, Lab, OnlySlow, Search, Validity, isolate_flags, isolate_source};
use crate::verdict::Verdict;

/// Shrink a file that breaks the compiler to a few lines, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ciccada minimize -- nvcc -c -O3 -arch=sm_80 -Iinclude crash.cu
  ciccada minimize crash.cu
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
    /// Stop after this long, and keep the best case reached
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,
    /// An interestingness test with C-Vise's conventions, for any compiler and language
    #[arg(long, value_name = "SCRIPT", requires = "files", conflicts_with_all = ["compile_commands", "good", "good_args", "toolkit"])]
    test: Option<PathBuf>,
    /// A version of the source that works: also isolate the least change that breaks it
    #[arg(long, value_name = "FILE")]
    good: Option<PathBuf>,
    /// Options under which it works: also isolate the least change to them that breaks it
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    good_args: Option<String>,
    #[command(flatten)]
    limits: LimitOptions,
}

/// A failure, and where its command runs.
struct Subject {
    toolkit: Toolkit,
    recipe: Recipe,
    cwd: PathBuf,
    confirmed: Confirmed,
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
                        "the failure does not show once the source is copied to another folder"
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
        let subject = |toolkit, recipe, confirmed| {
            Some(Subject { toolkit, recipe, cwd: cwd.clone(), confirmed, destination, _workspace: workspace })
        };
        match target {
            Target::Command { toolkit, recipe } => {
                let lab = Lab { fast: &FastPath::new(toolkit.clone()), matrix: &[], runner, jobs: 1 };
                match lab.reproduce_for_reducing(&recipe, &cwd)? {
                    Ok(confirmed) => return Ok(subject(toolkit, recipe, confirmed)),
                    Err(compiled) if compiled.verdict == Verdict::Rejected => {
                        print_ordinary_error(&compiled.output, files)?
                    }
                    Err(_) if self.input.run => {
                        say!(
                            "Nothing to minimize: the program builds with CUDA {} and does not crash.",
                            toolkit.version
                        )
                    }
                    Err(_) => say!(
                        "Nothing to minimize: this compiles with CUDA {}. Tried, several times: nvcc {}",
                        toolkit.version,
                        recipe.steps.iter().map(|step| step.words().join(" ")).join(" && nvcc ")
                    ),
                }
            }
            Target::File { name, toolkits } => {
                tracing::info!("searching for a command under which {} fails", files[0].display());
                match Search::run(&name, &cwd, &toolkits, runner, self.jobs.count())? {
                    Search::Found { toolkit, recipe, confirmed } => return Ok(subject(toolkit, recipe, *confirmed)),
                    Search::Compiles { tried } => {
                        say!("Nothing to minimize: no failure showed. Tried:\n  {}", tried.join("\n  "))
                    }
                    Search::Rejected { output } => print_ordinary_error(&output, files)?,
                }
            }
        }
        Ok(None)
    }

    fn claim_destination(&self, inputs: impl IntoIterator<Item = PathBuf>) -> Result<Destination> {
        Destination::claim(&self.out, Product::Report, inputs.into_iter().chain(self.good.clone()))
    }

    fn matrix(&self, own: &Arc<FastPath>) -> Result<Vec<Arc<FastPath>>> {
        if self.no_matrix {
            return Ok(Vec::new());
        }
        let asked: Vec<Toolkit> = self.also.iter().map(|name| toolkit::find(Some(name))).try_collect()?;
        let others = asked.into_iter().chain(toolkit::installed()).map(|toolkit| Arc::new(FastPath::new(toolkit)));
        Ok([own.clone()]
            .into_iter()
            .chain(others)
            .unique_by(|fast| fast.toolkit.build)
            .sorted_by_key(|fast| fast.toolkit.build)
            .collect())
    }

    fn minimize(&self, subject: Subject, runner: &Runner, budget: &Stop) -> Result<ExitCode> {
        let fast = Arc::new(FastPath::new(subject.toolkit.clone()));
        let lab = Lab { fast: &fast, matrix: &self.matrix(&fast)?, runner, jobs: self.jobs.count() };
        tracing::info!("CUDA {} fails: {}", subject.toolkit.version, subject.confirmed.failure.title);
        let difference = self.difference(lab, &subject)?;
        let mut prepared = lab.prepare(&subject.recipe, &subject.cwd, subject.confirmed, Validity::Unknown)?;
        let (mut destination, fingerprint) = (subject.destination, prepared.fingerprint());
        prepared.is_private = true;
        // Ctrl-C only ends the reducing: what was reached is still confirmed and written.
        let lab = Lab { runner: &runner.with_stop(Stop::default()), ..lab };
        let shrunk = reduce_resuming(&mut destination, fingerprint, |earlier, checkpoints| {
            prepared.earlier = earlier.map(<[_]>::to_vec);
            lab.shrink(&prepared, budget, checkpoints)
        })?;
        end_progress();
        let analysis = Analysis { difference, ..shrunk.analysis.clone() };
        let folder = destination.finish(&Entry { finding: Finding::of(&analysis), analysis: analysis.clone() })?;
        print_result(&analysis, &folder)?;
        if !analysis.is_minimized && !budget.is_requested() {
            say!("it still needs your headers: the failure does not show once they are preprocessed");
        } else if !analysis.is_minimized {
            let best: usize = destination.best_case().iter().map(|source| count_tokens(&source.text)).sum();
            say!("it was stopped early, at {best} tokens; the same command goes on from here");
        }
        if !budget.is_requested() {
            for analysis in
                lab.confirm_others(&shrunk, |lab, case, confirmed| lab.shrink_briefly(&case, confirmed, budget))?
            {
                let entry = Entry { finding: Finding::of(&analysis), analysis };
                let folder = destination.add_other(&entry)?;
                say!("also met on the way: {}", entry.finding.title);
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
        let by_flags = self.good_args.as_ref().map(|text| {
            let Some(words) = shlex::split(text) else { bail!("a quote is not closed in --good-args") };
            isolate_flags(lab, recipe, cwd, failure, &nvcc::Arguments::parse(words))
        });
        Ok(by_source.into_iter().chain(by_flags.transpose()?).reduce(|a, b| a + &b))
    }
}

fn print_ordinary_error(output: &str, sources: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    say!("This is an ordinary error, not a failure of the compiler:\n{}", output.trim_end());
    warn_of_typography(sources);
    Ok(())
}
