//! Turns a failing link of objects and archives into a build from their sources.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use object::read::archive::ArchiveFile;

use super::build::{Build, Placed};
use super::call::CommandLine;
use super::outputs::file_name;
use super::{Argument, Arguments, Driver, Recipe, UserCommand};
use crate::process::Workspace;
use crate::toolkit::Arch;
use crate::verdict::{Failure, Stage};

/// How the names start of the files that the new steps make.
const BUILT: &str = "linked";

/// An input of the link, or a member of one.
#[derive(Clone)]
struct Object {
    /// Its file name when it was compiled.
    name: String,
    /// Where it is now.
    path: PathBuf,
    archive: Option<PathBuf>,
    /// The argument of the link that brings it in.
    argument: Argument,
}

/// A recipe whose last step fails to link.
struct Link<'a> {
    driver: Driver<'a>,
    recipe: Recipe,
    /// The arguments of that step that bring in the user's objects.
    prebuilt: Vec<Argument>,
    cwd: &'a Path,
    failure: &'a Failure,
    /// Whether the failure needs members to come in archives.
    keeps_archives: bool,
}

/// If the recipe links objects that it does not build and fails because of them, one that builds them too.
///
/// The objects are narrowed down first, since a link costs far less than a compile.
pub fn from_sources(driver: Driver, recipe: Recipe, cwd: &Path, build: &Build) -> Result<Recipe> {
    let Some(last) = recipe.steps.last().filter(|_| !recipe.nvrtc) else { return Ok(recipe) };
    let prebuilt = prebuilt_inputs(driver, &recipe, cwd);
    let compiles_only = last.0.iter().any(|argument| argument.is_mode() && argument.name != "-dlink");
    let has_sources = recipe.steps.iter().any(|step| step.sources().next().is_some());
    if prebuilt.is_empty() || compiles_only || has_sources && recipe.run.is_some() {
        return Ok(recipe);
    }
    let verdict = driver.compile_in_place_once(&recipe, cwd)?.0.verdict;
    let Some(failure) = verdict.failure().filter(|failure| !has_sources || failure.stage == Stage::Nvlink) else {
        return Ok(recipe);
    };
    let workspace = Workspace::new()?;
    let objects =
        prebuilt.iter().enumerate().map(|(index, (argument, path))| objects_in(argument, path, index, &workspace));
    let objects: Vec<Object> = objects.flatten_ok().try_collect()?;
    let prebuilt = prebuilt.into_iter().map(|(argument, _)| argument).collect();
    let mut link = Link { driver, recipe, prebuilt, cwd, failure, keeps_archives: false };
    link.keeps_archives = !link.fails_with(&objects)?;
    let needed = link.needed(objects.clone())?;
    tracing::info!(
        "the link needs {} of its {} objects to fail: {}",
        needed.len(),
        objects.len(),
        needed.iter().map(|object| &object.name).join(", ")
    );
    let whole = link.with_compiles(&needed, &build.calls(cwd)?)?;
    match failure.arch.filter(|_| failure.stage == Stage::Nvlink && !has_sources && !link.keeps_archives) {
        Some(arch) if link.fails(&of_cubins(&whole, arch))? => Ok(of_cubins(&whole, arch)),
        _ => Ok(whole),
    }
}

/// With no host code, whose compiles would take most of each test's time.
fn of_cubins(recipe: &Recipe, arch: Arch) -> Recipe {
    let cubin = |object: &str| Path::new(object).with_extension("cubin").to_string_lossy().into_owned();
    recipe.map(|step| match step.value("-o").filter(|_| step.sources().next().is_some()) {
        Some(object) => step.with_mode("-cubin").narrowed_to(arch).with(["-o", &cubin(object)]),
        None => {
            let link = step.with_mode("-dlink").with_arch(arch);
            let renamed = |argument: Argument| match argument.is_input() && argument.value.starts_with(BUILT) {
                true => Argument::input(&cubin(&argument.value)),
                false => argument,
            };
            Arguments(link.0.into_iter().map(renamed).collect())
        }
    })
}

/// The objects and archives that the last step takes from the user's build, each with the argument that names it.
fn prebuilt_inputs(driver: Driver, recipe: &Recipe, cwd: &Path) -> Vec<(Argument, PathBuf)> {
    let Some((last, earlier)) = recipe.steps.split_last() else { return Vec::new() };
    let made = earlier.iter().flat_map(Arguments::outputs).collect_vec();
    let folders = last.0.iter().filter(|argument| argument.name == "-L").flat_map(|option| option.value.split(','));
    let folders = folders.map(|folder| cwd.join(folder)).collect_vec();
    let path_of = |argument: &Argument| match argument.name.as_str() {
        "" if argument.value.ends_with(".o") || argument.value.ends_with(".a") => Some(cwd.join(&argument.value)),
        "-l" => {
            folders.iter().map(|folder| folder.join(format!("lib{}.a", argument.value))).find(|path| path.is_file())
        }
        _ => None,
    };
    let is_users = |path: &PathBuf| {
        let is_installed = |real: PathBuf| real.starts_with("/usr/lib") || is_of_toolkit(&real, &driver.toolkit.root());
        !made.iter().any(|output| output.file_name() == path.file_name())
            && !path.canonicalize().is_ok_and(is_installed)
    };
    last.0
        .iter()
        .filter_map(|argument| Some((argument.clone(), path_of(argument).filter(is_users)?)))
        .unique_by(|(argument, _)| argument.clone())
        .collect()
}

fn is_of_toolkit(library: &Path, root: &Path) -> bool {
    ["lib", "lib64", "targets"].iter().any(|folder| library.starts_with(root.join(folder)))
}

/// An object, or the members of an archive as files in `workspace`.
fn objects_in(argument: &Argument, path: &Path, index: usize, workspace: &Workspace) -> Result<Vec<Object>> {
    if path.extension().is_none_or(|extension| extension != "a") {
        return Ok(vec![Object {
            name: file_name(&path.to_string_lossy()).into(),
            path: path.into(),
            archive: None,
            argument: argument.clone(),
        }]);
    }
    let unreadable = || format!("cannot read the archive {}", path.display());
    let bytes = std::fs::read(path).with_context(unreadable)?;
    let archive = ArchiveFile::parse(&*bytes).with_context(unreadable)?;
    let members = archive.members().enumerate().map(|(position, member)| {
        let member = member.with_context(unreadable)?;
        let name = String::from_utf8_lossy(member.name());
        let copy = workspace.path().join(format!("member{index}-{position}.o"));
        // A thin archive holds only the paths of its members.
        match member.is_thin() {
            true => std::fs::copy(path.with_file_name("").join(&*name), &copy).map(drop).with_context(unreadable)?,
            false => std::fs::write(&copy, member.data(&*bytes).with_context(unreadable)?)?,
        }
        Ok(Object { name: file_name(&name).into(), path: copy, archive: Some(path.into()), argument: argument.clone() })
    });
    members.collect()
}

impl Link<'_> {
    /// With these objects, which `compiles` make or else are there already.
    fn recipe_of(&self, objects: &[Object], compiles: Vec<Arguments>) -> Recipe {
        let mut recipe = self.recipe.clone();
        let original = recipe.steps.pop().unwrap_or_default();
        recipe.steps.extend(compiles);
        let mut link = Arguments::default();
        // What nvlink makes of a clash depends on the order of its inputs.
        for (index, argument) in original.0.iter().enumerate() {
            if !self.prebuilt.contains(argument) {
                link.0.push(argument.clone());
                continue;
            }
            let is_repeated = original.0[..index].contains(argument);
            let group = objects.iter().filter(|object| object.argument == *argument && !is_repeated).collect_vec();
            let inputs = group.iter().map(|object| Argument::input(&object.path.to_string_lossy()));
            if self.keeps_archives && group.iter().any(|object| object.archive.is_some()) {
                let archive = format!("{BUILT}{index}.a");
                let options = Arguments::parse(["-lib", "-o", &archive]).0;
                recipe.steps.push(Arguments(options.into_iter().chain(inputs).collect()));
                link.0.push(Argument::input(&archive));
            } else {
                link.0.extend(inputs);
            }
        }
        recipe.steps.push(link);
        recipe
    }

    fn fails(&self, recipe: &Recipe) -> Result<bool> {
        Ok(self.driver.compile_in_place_once(recipe, self.cwd)?.0.verdict.is(self.failure))
    }

    fn fails_with(&self, objects: &[Object]) -> Result<bool> {
        self.fails(&self.recipe_of(objects, Vec::new()))
    }

    /// Leaves out ever shorter runs of objects.
    fn needed(&self, mut objects: Vec<Object>) -> Result<Vec<Object>> {
        let mut length = objects.len();
        loop {
            length = length.div_ceil(2);
            let (before, mut start) = (objects.len(), 0);
            while start < objects.len() {
                let rest = [&objects[..start], &objects[objects.len().min(start + length)..]].concat();
                match self.fails_with(&rest)? {
                    true => objects = rest,
                    false => start += length,
                }
            }
            // An object may have been needed only by one that has gone since.
            if length <= 1 && objects.len() == before {
                return Ok(objects);
            }
        }
    }

    fn with_compiles(&self, objects: &[Object], calls: &[Placed]) -> Result<Recipe> {
        let (mut compiles, mut renamed, mut untraced) = (Vec::new(), Vec::new(), Vec::new());
        for (index, object) in objects.iter().enumerate() {
            let Some(placed) = object.compile_among(calls)? else {
                untraced.push(object.described());
                continue;
            };
            // Objects from different folders may have one name.
            let output = format!("{BUILT}{}.o", index + 1);
            let command = UserCommand::of(CommandLine { calls: vec![placed.call.clone()], run: None }, &placed.folder)?;
            let step = &command.steps[0];
            let is_for_other_object = |argument: &Argument| {
                let stem = |name: &str| Path::new(name).file_stem().map(ToOwned::to_owned);
                !step.has("-o") && argument.is_source() && stem(&argument.value) != stem(&object.name)
            };
            compiles.push(
                step.without(is_for_other_object).without_options(&["-o"]).with(["-o", &output]).rebased(&command.cwd),
            );
            renamed.push(Object { path: output.into(), ..object.clone() });
        }
        if !untraced.is_empty() {
            bail!(
                "the link fails because of {}, and no nvcc command is known that compiles {}. Give a log of the whole \
                 build, from `ninja -v` or `make VERBOSE=1`; or a compile_commands.json, which CMake writes with \
                 -DCMAKE_EXPORT_COMPILE_COMMANDS=ON and Ninja with `-t compdb`; or the compiles and the link, joined with &&",
                untraced.join(" and "),
                if untraced.len() == 1 { "it" } else { "them" }
            );
        }
        Ok(self.recipe_of(&renamed, compiles))
    }
}

impl Object {
    fn described(&self) -> String {
        match &self.archive {
            Some(archive) => format!("{} in {}", self.name, archive.display()),
            None => self.path.display().to_string(),
        }
    }

    /// The call whose output has the same bytes, or else the only one that made a file of this name that is gone.
    fn compile_among<'a>(&self, calls: &'a [Placed]) -> Result<Option<&'a Placed>> {
        let bytes = std::fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        let mut with_output_gone = Vec::new();
        for placed in calls {
            let output = placed.call.outputs().into_iter().find(|output| output.ends_with(&self.name));
            let Some(output) = output.map(|output| placed.folder.join(output)) else { continue };
            let inputs = placed.call.inputs();
            let is_source = |input: &String| {
                Argument::input(input).is_source() && placed.folder.join(&placed.call.folder).join(input).exists()
            };
            match std::fs::read(output) {
                _ if !inputs.iter().any(is_source) => {}
                Ok(written) if written == bytes => return Ok(Some(placed)),
                Ok(_) => {}
                Err(_) => with_output_gone.push(placed),
            }
        }
        Ok(with_output_gone.into_iter().unique_by(|placed| placed.call.inputs()).exactly_one().ok())
    }
}
