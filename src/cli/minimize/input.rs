//! What `minimize` is given, read as a command or as a file to find a command for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::cli::options::toolkit_of;
use crate::minimize::without_implicit_headers;
use crate::nvcc::{Driver, Recipe, UserCommand, read_text};
use crate::process::{Runner, Workspace};
use crate::toolkit::{self, Toolkit};

#[derive(clap::Args)]
pub struct InputOptions {
    /// Without a command: toolkits, architectures and common flags are searched for the failure
    #[arg(value_name = "FILE", required_unless_present = "command", conflicts_with = "command")]
    pub files: Vec<PathBuf>,
    /// What a bare `nvcc` means: a version, or the path of an nvcc
    #[arg(long, value_name = "T")]
    toolkit: Option<String>,
    /// Run the program that the command builds, and reduce its crash, or a result that other builds do not give
    #[arg(long, requires = "command")]
    pub run: bool,
    /// Take FILE's command from this compile_commands.json, or from the one in this folder
    #[arg(long, value_name = "PATH", requires = "files")]
    compile_commands: Option<PathBuf>,
    /// The command that fails, as it stands in the build log. Join several with '&&'
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub struct Input {
    pub target: Target,
    /// Where the command runs.
    pub cwd: PathBuf,
    /// The user's files that it names.
    pub files: Vec<PathBuf>,
    /// Holds the sources that were made for it.
    pub workspace: Option<Workspace>,
}

pub enum Target {
    Command {
        toolkit: Toolkit,
        recipe: Recipe,
    },
    /// A source whose failing command is to be searched for, with each toolkit in turn.
    File {
        name: String,
        toolkits: Vec<Toolkit>,
    },
}

impl InputOptions {
    pub fn read(&self, runner: &Runner) -> Result<Input> {
        ensure!(self.files.len() <= 1, "several files need a command after `--`, or --test");
        match (self.files.first(), &self.compile_commands) {
            (Some(file), Some(database)) => self.read_command(UserCommand::from_database(database, file)?, runner),
            (Some(file), None) => self.read_file(file, runner),
            (None, _) => self.read_command(UserCommand::parse(&self.command, &std::env::current_dir()?)?, runner),
        }
    }

    fn read_command(&self, command: UserCommand, runner: &Runner) -> Result<Input> {
        let run_inputs = command.run.iter().flatten().map(|word| command.cwd.join(word));
        let files = command.sources().chain(run_inputs).collect();
        let toolkit = toolkit_of(&command, self.toolkit.as_deref())?;
        let (mut recipe, mut cwd) = (command.recipe(self.run)?, command.cwd);
        let only_source = recipe.steps.iter().flat_map(|step| step.sources()).exactly_one().ok();
        let workspace = only_source
            .filter(|source| is_preprocessed(Path::new(source)))
            .map(|source| as_source(&cwd.join(source), Driver { toolkit: &toolkit, runner }))
            .transpose()?;
        if let Some(workspace) = &workspace {
            recipe = recipe.map(|step| {
                step.without(|argument| argument.is_source() || argument.name == "-include").with([UNPREPROCESSED])
            });
            cwd = workspace.path().to_owned();
        }
        Ok(Input { target: Target::Command { toolkit, recipe }, cwd, files, workspace })
    }

    fn read_file(&self, file: &Path, runner: &Runner) -> Result<Input> {
        read_text(file)?;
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
        Ok(Input { target: Target::File { name, toolkits }, cwd, files: vec![file.to_owned()], workspace })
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
