//! One way to compile, for the user's own files and for cases alike.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::nvcc::{Case, Driver, Extent, FastPath, HostCheck, PRELUDE_FILE, Program, Recipe};
use crate::process::{Runner, Workspace};
use crate::syntax::Source;
use crate::toolkit::BuildId;
use crate::verdict::{Compiled, Diagnostic, Failure, Stage, diagnostics};

#[derive(Clone, Copy)]
pub enum Files<'a> {
    Sources(&'a [Source]),
    /// The command runs here, and writes nothing here.
    Folder(&'a Path),
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub recipe: &'a Recipe,
    pub files: Files<'a>,
}

impl<'a> Input<'a> {
    pub fn of(case: &'a Case) -> Self {
        Self { recipe: &case.recipe, files: Files::Sources(&case.sources) }
    }

    pub fn in_folder(recipe: &'a Recipe, cwd: &'a Path) -> Self {
        Self { recipe, files: Files::Folder(cwd) }
    }

    pub fn under(self, recipe: &'a Recipe) -> Self {
        Self { recipe, ..self }
    }

    /// Calls `work` with a folder in which the command can run.
    pub fn with_folder<T>(self, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        match self.files {
            Files::Folder(cwd) => work(cwd),
            Files::Sources(sources) => {
                let workspace = Workspace::new()?;
                workspace.write_all(sources)?;
                work(workspace.path())
            }
        }
    }

    fn case(self, sources: &[Source]) -> Case {
        Case { sources: sources.to_vec(), recipe: self.recipe.clone() }
    }
}

#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    pub fast: &'a FastPath,
    pub runner: &'a Runner,
    /// The toolkits that a failure may be compared with.
    pub references: &'a [Arc<FastPath>],
    /// How much of a case the fast path runs. `None` for the real nvcc, which the user's own files always get.
    pub extent: Option<&'a Extent>,
    pub jobs: usize,
}

impl<'a> Compiler<'a> {
    pub fn driver(self) -> Driver<'a> {
        self.fast.driver(self.runner)
    }

    pub fn real(self) -> Self {
        Self { extent: None, ..self }
    }

    pub fn with_toolkit(self, build: BuildId) -> Result<Self> {
        let found = self.references.iter().find(|fast| fast.toolkit.build == build);
        Ok(Self { fast: found.with_context(|| format!("CUDA {build}, to compare with, is not at hand"))?, ..self })
    }

    /// Runs the program too, if the recipe says so.
    pub fn compile(self, input: Input) -> Result<Compiled> {
        match (input.files, self.extent) {
            (Files::Folder(cwd), _) => Ok(self.driver().compile_in_place_once(input.recipe, cwd)?.0),
            (Files::Sources(sources), None) => self.driver().compile(&input.case(sources)),
            (Files::Sources(sources), Some(extent)) => self.fast.compile(self.runner, &input.case(sources), extent),
        }
    }

    pub fn observe(self, input: Input, failure: &Failure) -> Result<Compiled> {
        failure.model().observe(self, input, failure)
    }

    pub(super) fn build_program(self, input: Input) -> Result<(Compiled, Program)> {
        match (input.files, self.extent) {
            (Files::Folder(cwd), _) => self.driver().build_program(input.recipe, Some(cwd), &[]),
            (Files::Sources(sources), None) => self.driver().build_program(input.recipe, None, sources),
            (Files::Sources(sources), Some(extent)) => {
                self.fast.build_program(self.runner, &input.case(sources), extent)
            }
        }
    }

    /// What a C++ compiler finds wrong with the input as `stage` sees it, if CUDA's attributes are ignored.
    pub fn host_complaints(self, input: Input, stage: Stage, check: HostCheck) -> Result<Vec<Diagnostic>> {
        let output = match input.files {
            Files::Sources(sources) => self.fast.host_compiler_alone(self.runner, &input.case(sources), check)?,
            Files::Folder(cwd) => {
                let alone = |(step, source)| self.driver().host_compiler_alone(step, source, stage, cwd, check);
                input.recipe.sources().map(alone).collect::<Result<_>>()?
            }
        };
        let counts = |found: &Diagnostic| {
            let is_about_markers = found.message.contains("style of line directive");
            (found.is_error || check == HostCheck::UndefinedBehaviour) && !is_about_markers
        };
        Ok(diagnostics(&output).into_iter().filter(counts).collect())
    }

    /// The toolkit's headers are written for nvcc alone, and other compilers find errors in them whatever the input.
    pub fn is_only_about_toolkit(self, complaint: &Diagnostic) -> bool {
        let is_header = || {
            let root = self.fast.toolkit.root();
            let is_inside =
                |file: std::path::PathBuf| file.starts_with(&root) && file.extension() != Some("cu".as_ref());
            complaint.file.starts_with('/') && Path::new(&complaint.file).canonicalize().is_ok_and(is_inside)
        };
        complaint.instantiations.is_empty() && (complaint.file == PRELUDE_FILE || is_header())
    }
}
