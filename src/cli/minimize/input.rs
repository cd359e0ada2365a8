//! What `minimize` is given, read as a command or as a file to find a command for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::cli::options::toolkit_of;
use crate::minimize::without_implicit_headers;
use crate::nvcc::{Build, Driver, Recipe, UserCommand, link, read_piped, read_text};
use crate::process::{Runner, Workspace};
use crate::toolkit::{self, Toolkit};

#[derive(clap::Args)]
pub struct InputOptions {
    /// A build log, or - to read one from standard input. Or a source, whose command `minimize` searches for
    #[arg(value_name = "FILE", required_unless_present_any = ["command", "nvrtc"], conflicts_with = "command")]
    pub files: Vec<PathBuf>,
    /// Of the steps that failed in the log, the one with this in the name of its target or source
    #[arg(long, value_name = "NAME", requires = "files")]
    step: Option<String>,
    /// Compile this file with NVRTC; its options follow `--`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["files", "run", "compile_commands"])]
    nvrtc: Option<PathBuf>,
    /// What a bare `nvcc` means: a version, or the path of an nvcc
    #[arg(long, value_name = "T")]
    pub toolkit: Option<String>,
    /// Run the program that the command builds, and reduce its crash, or a result that other builds do not give
    #[arg(long, requires = "command")]
    pub run: bool,
    /// The compile_commands.json, or its folder, with the command for FILE or for the objects of a link
    #[arg(long, value_name = "PATH")]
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
        match self.command()? {
            Some((command, build)) => self.read_command(command, &build, runner),
            None => self.read_file(&self.files[0], runner),
        }
    }

    /// With the build that it is a step of. `None` for a source that comes without a command.
    pub fn command(&self) -> Result<Option<(UserCommand, Build)>> {
        ensure!(self.files.len() <= 1, "several files need a command after `--`, or --test");
        let here = std::env::current_dir()?;
        let command = match (self.files.first(), &self.nvrtc) {
            (None, Some(kernel)) => UserCommand::for_nvrtc(kernel, &self.command, &here)?,
            (None, None) => UserCommand::parse(&self.command, &here)?,
            (Some(file), _) => {
                if let Some(build) = self.logged_build(file, &here)? {
                    return Ok(Some((build.failed_command(self.step.as_deref())?, build)));
                }
                ensure!(self.step.is_none(), "--step needs a build log, and {} is none", file.display());
                let Some(database) = &self.compile_commands else { return Ok(None) };
                UserCommand::from_database(database, file)?
            }
        };
        Ok(Some((command, Build::new("", vec![here], self.compile_commands.clone()))))
    }

    /// `None` if the file is a source.
    fn logged_build(&self, file: &Path, here: &Path) -> Result<Option<Build>> {
        if has_extension(file, &SOURCE_EXTENSIONS) || is_preprocessed(file) {
            return Ok(None);
        }
        let is_piped = file == Path::new("-");
        let text = if is_piped { read_piped()? } else { read_text(file)? };
        let starts = [here.to_owned(), here.join(file).with_file_name("").components().collect()];
        let build = Build::new(&text, starts.into_iter().unique().collect(), self.compile_commands.clone());
        let is_named_as_log = is_piped || file.ends_with("log") || has_extension(file, &["log", "out", "err"]);
        Ok((is_named_as_log || build.has_log()).then_some(build))
    }

    fn read_command(&self, command: UserCommand, build: &Build, runner: &Runner) -> Result<Input> {
        let run_inputs = command.run.iter().flatten().map(|word| command.cwd.join(word));
        let mut files: Vec<PathBuf> = command.sources().chain(run_inputs).chain(self.files.clone()).collect();
        let toolkit = toolkit_of(&command, self.toolkit.as_deref())?;
        let driver = Driver { toolkit: &toolkit, runner };
        let mut recipe = link::from_sources(driver, command.recipe(self.run)?, &command.cwd, build)?;
        let mut cwd = command.cwd;
        files.extend(recipe.steps.iter().flat_map(|step| step.sources()).map(|source| cwd.join(source)));
        let only_source = recipe.steps.iter().flat_map(|step| step.sources()).exactly_one().ok();
        let workspace = only_source
            .filter(|source| is_preprocessed(Path::new(source)))
            .map(|source| as_source(&cwd.join(source), driver))
            .transpose()?;
        if let Some(workspace) = &workspace {
            recipe = recipe.map(|step| {
                step.without(|argument| argument.is_source() || argument.name == "-include").with([UNPREPROCESSED])
            });
            cwd = workspace.path().to_owned();
        }
        Ok(Input {
            target: Target::Command { toolkit, recipe },
            cwd,
            files: files.into_iter().unique().collect(),
            workspace: workspace.or(command.workspace),
        })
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

const SOURCE_EXTENSIONS: [&str; 10] = ["cu", "cuh", "ptx", "c", "cc", "cpp", "cxx", "h", "hpp", "inl"];
const UNPREPROCESSED: &str = "input.cu";

fn is_preprocessed(file: &Path) -> bool {
    has_extension(file, &["ii", "cup", "i"])
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

fn as_source(preprocessed: &Path, driver: Driver) -> Result<Workspace> {
    let workspace = Workspace::new()?;
    workspace.write(UNPREPROCESSED, without_implicit_headers(driver, &read_text(preprocessed)?)?)?;
    Ok(workspace)
}
