mod output;
mod script;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

pub(super) use self::output::print_result;
use self::output::reduce_resuming;
use super::check::LimitOptions;
use super::options::{JobsOption, toolkit_of};
use super::terminal::{end_progress, say, warn_of_typography};
use super::{DONE, NEGATIVE};
use crate::campaign::parse_duration;
use crate::compile::{self, Driver, FastPath, Recipe, Runner, Stop, UserCommand, Verdict, Workspace, read_text};
use crate::minimize::{NotInteresting, without_implicit_headers};
use crate::report::{Destination, Product};
use crate::store::{Entry, Finding};
use crate::syntax::count_tokens;
use crate::toolkit::{self, Toolkit};
use crate::triage::{Analysis, Confirmed, Lab, OnlySlow, Search, Validity, isolate_flags, isolate_source};

/// Shrink a file that breaks the compiler to a few lines, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ciccada minimize -- nvcc -c -O3 -arch=sm_80 -Iinclude crash.cu
  ciccada minimize crash.cu
  ciccada minimize --compile-commands build src/crash.cu
  ciccada minimize --run -- nvcc -O2 main.cu -o app '&&' ./app 64
  ciccada minimize --test ./interesting.sh crash.f90")]
pub struct Arguments {
    /// Without a command: toolkits, architectures and common flags are searched for the failure
    #[arg(value_name = "FILE", required_unless_present = "command", conflicts_with = "command")]
    files: Vec<PathBuf>,
    /// The folder for the report. Unfinished work is kept in DIR.private, and the same command resumes it
    #[arg(long, value_name = "DIR", default_value = "ciccada-report")]
    out: PathBuf,
    #[command(flatten)]
    jobs: JobsOption,
    /// What a bare `nvcc` means: a version, or the path of an nvcc
    #[arg(long, value_name = "T")]
    toolkit: Option<String>,
    /// Run the program that the command builds, and reduce its crash
    #[arg(long, requires = "command")]
    run: bool,
    /// Do not try the result on other architectures and installed toolkits
    #[arg(long)]
    no_matrix: bool,
    /// Releases to install, if need be, and to add to the matrix
    #[arg(long, value_name = "T", value_delimiter = ',', conflicts_with = "no_matrix")]
    also: Vec<String>,
    /// Stop after this long, and keep the best case reached
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,
    /// Take FILE's command from this compile_commands.json, or from the one in this folder
    #[arg(long, value_name = "PATH", requires = "files")]
    compile_commands: Option<PathBuf>,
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
    /// The command that fails, as it stands in the build log. Join several with '&&'
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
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
            Some(script) => script::run(script, &self.files, &self.out, &runner.with_stop(budget), self.jobs.count()),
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
        let cwd = std::env::current_dir()?;
        ensure!(self.files.len() <= 1, "several files need a command after `--`, or --test");
        let command = match (self.files.first(), &self.compile_commands) {
            (Some(file), Some(database)) => UserCommand::from_database(database, file)?,
            (Some(file), None) => return self.search(file, runner),
            (None, _) => UserCommand::parse(&self.command, &cwd)?,
        };
        let run_inputs = command.run.iter().flatten().map(|word| command.cwd.join(word));
        let destination = self.claim_destination(command.sources().chain(run_inputs))?;
        let (toolkit, mut recipe, mut cwd) =
            (toolkit_of(&command, self.toolkit.as_deref())?, command.recipe(self.run)?, command.cwd);
        let preprocessed = recipe
            .steps
            .iter()
            .flat_map(|step| step.sources())
            .exactly_one()
            .ok()
            .filter(|source| is_preprocessed(Path::new(source)));
        let workspace = preprocessed
            .map(|source| as_source(&cwd.join(source), Driver { toolkit: &toolkit, runner }))
            .transpose()?;
        if let Some(workspace) = &workspace {
            recipe = recipe.map(|step| {
                step.without(|argument| argument.is_source() || argument.name == "-include").with([UNPREPROCESSED])
            });
            cwd = workspace.path().to_owned();
        }
        let lab = Lab { fast: &FastPath::new(toolkit.clone()), matrix: &[], runner, jobs: 1 };
        match lab.reproduce_for_reducing(&recipe, &cwd)? {
            Ok(confirmed) => {
                return Ok(Some(Subject { toolkit, recipe, cwd, confirmed, destination, _workspace: workspace }));
            }
            Err(compiled) if compiled.verdict == Verdict::Rejected => {
                let sources = recipe.steps.iter().flat_map(|step| step.sources()).map(|source| cwd.join(source));
                print_ordinary_error(&compiled.output, sources)?
            }
            Err(_) if self.run => {
                say!("Nothing to minimize: the program builds with CUDA {} and does not crash.", toolkit.version)
            }
            Err(_) => say!(
                "Nothing to minimize: this compiles with CUDA {}. Tried, several times: nvcc {}",
                toolkit.version,
                recipe.steps.iter().map(|step| step.words().join(" ")).join(" && nvcc ")
            ),
        }
        Ok(None)
    }

    fn search(&self, file: &Path, runner: &Runner) -> Result<Option<Subject>> {
        read_text(file)?;
        let destination = self.claim_destination([file.to_owned()])?;
        let first = toolkit::find(self.toolkit.as_deref())?;
        let others = if self.toolkit.is_some() { Vec::new() } else { toolkit::installed() };
        let toolkits =
            [first].into_iter().chain(others.into_iter().rev()).unique_by(|toolkit| toolkit.build).collect_vec();
        let workspace =
            is_preprocessed(file).then(|| as_source(file, Driver { toolkit: &toolkits[0], runner })).transpose()?;
        let (cwd, name) = match &workspace {
            Some(workspace) => (workspace.path().to_owned(), UNPREPROCESSED.into()),
            None => (
                std::env::current_dir()?,
                Path::new(".").join(file).to_str().context("the file's name is not UTF-8")?.to_owned(),
            ),
        };
        tracing::info!("searching for a command under which {} fails", file.display());
        match Search::run(&name, &cwd, &toolkits, runner, self.jobs.count())? {
            Search::Found { toolkit, recipe, confirmed } => {
                return Ok(Some(Subject {
                    toolkit,
                    recipe,
                    cwd,
                    confirmed: *confirmed,
                    destination,
                    _workspace: workspace,
                }));
            }
            Search::Compiles { tried } => {
                say!("Nothing to minimize: no failure showed. Tried:\n  {}", tried.join("\n  "))
            }
            Search::Rejected { output } => print_ordinary_error(&output, [file.to_owned()])?,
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
            isolate_flags(lab, recipe, cwd, failure, &compile::Arguments::parse(words))
        });
        Ok(by_source.into_iter().chain(by_flags.transpose()?).reduce(|a, b| a + &b))
    }
}

const UNPREPROCESSED: &str = "input.cu";

fn is_preprocessed(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "ii" || extension == "cup" || extension == "i")
}

fn as_source(preprocessed: &Path, driver: Driver) -> Result<Workspace> {
    let workspace = Workspace::new()?;
    workspace.write(UNPREPROCESSED, without_implicit_headers(driver, &read_text(preprocessed)?)?)?;
    Ok(workspace)
}

fn print_ordinary_error(output: &str, sources: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    say!("This is an ordinary error, not a failure of the compiler:\n{}", output.trim_end());
    warn_of_typography(sources);
    Ok(())
}
