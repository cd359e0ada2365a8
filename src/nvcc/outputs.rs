//! Keeps what a user's command writes away from the user's files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{Argument, Arguments, Recipe, Tool, UserCommand, read_verbatim};
use crate::syntax::Source;

/// They write files beside the user's, print the plan, or make the order of stages vary.
const SIDE_EFFECTS: [&str; 18] = [
    "-MD",
    "-MMD",
    "-MF",
    "-MT",
    "-MP",
    "-keep",
    "-keep-dir",
    "-save-temps",
    "-objtemp",
    "-odir",
    "-time",
    "-fdevice-time-trace",
    "-t",
    "-v",
    "-dryrun",
    "-clean",
    "-run",
    "-run-args",
];
/// The same for the options that nvcc passes on, by how they start.
const FORWARDED_SIDE_EFFECTS: [&str; 23] = [
    "-MD",
    "-MMD",
    "-MF",
    "-MP",
    "-MT",
    "-MQ",
    "-save-temps",
    "-fdump-",
    "-Map",
    "-Wp,-M",
    "--dependency-file",
    "-ftime-trace",
    "-MJ",
    "--save-temps",
    "--serialize-diagnostics",
    "-fopt-info",
    "-foptimization-record-file",
    "-fproc-stat-report",
    "-dumpdir",
    "--output-file",
    "--dot-file",
    "--out-implib",
    "--register-link-binaries",
];
/// Of those, the ones whose operand is the next entry.
const WITH_OPERAND: [&str; 13] = [
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-Map",
    "--dependency-file",
    "--serialize-diagnostics",
    "-dumpdir",
    "-o",
    "--output-file",
    "--dot-file",
    "--out-implib",
    "--register-link-binaries",
];

impl UserCommand {
    /// Without `run`, nothing that was built is ever run.
    pub fn recipe(&self, run: bool) -> Result<Recipe> {
        let mut recipe = Recipe { steps: self.steps.clone(), nvrtc: self.tool == Tool::Nvrtc, ..Recipe::default() };
        if run {
            let last = self.steps.last().context("the command is empty")?;
            ensure!(!last.0.iter().any(Argument::is_mode), "--run needs a command that links a program");
            let built = format!("./{}", file_name(last.value("-o").unwrap_or("a.out")));
            let outputs: Vec<&str> =
                self.steps.iter().filter_map(|step| step.value("-o")).map(file_name).chain(["a.out"]).collect();
            let mut words = self.run.clone().unwrap_or(vec![built]);
            ensure!(
                !words.iter().any(|word| word == "<"),
                "the program cannot be given its input with `<`; have it open a file that its command names"
            );
            for (position, word) in words.iter_mut().enumerate() {
                let name = file_name(word).to_owned();
                if outputs.contains(&name.as_str()) {
                    *word = format!("./{name}");
                } else if self.cwd.join(&*word).is_file() && (position > 0 || !word.starts_with('/')) {
                    // The program gets a copy, since it may write to the file.
                    recipe.inputs.push(Source::new(&name, read_verbatim(&self.cwd.join(&*word))?));
                    *word = format!("./{name}");
                }
            }
            recipe.run = Some(words);
        }
        Ok(recipe)
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Arguments {
    /// The files that it writes and that a later step may take.
    pub(super) fn outputs(&self) -> Vec<PathBuf> {
        let folder = Path::new(self.value("-odir").unwrap_or_default());
        let object_of = |source| folder.join(file_name(source)).with_extension("o");
        match self.value("-o") {
            Some(output) => vec![folder.join(output)],
            None if ["-c", "-dc", "-dw"].iter().any(|mode| self.has(mode)) => self.sources().map(object_of).collect(),
            None => Vec::new(),
        }
    }

    /// For running elsewhere what was written for `folder`.
    pub(super) fn rebased(&self, folder: &Path) -> Self {
        let moved = |path: &str| match folder.join(path) {
            found if found.exists() => found.to_string_lossy().into_owned(),
            _ => path.to_owned(),
        };
        let rebased = |argument: &Argument| match argument.name.as_str() {
            "" => Argument::input(&moved(&argument.value)),
            "-I" | "-isystem" | "-include" | "-L" | "-ccbin" => {
                Argument::option(&argument.name, &argument.value.split(',').map(moved).join(","))
            }
            _ => argument.clone(),
        };
        Self(self.0.iter().map(rebased).collect())
    }
}

impl Recipe {
    /// With each output in `folder` under its file name, and later steps taking it from there.
    pub fn with_outputs_in(&self, folder: &Path) -> Self {
        let moved = |path: &str| folder.join(file_name(path)).to_string_lossy().into_owned();
        let mut made: Vec<PathBuf> = Vec::new();
        let mut recipe = self.clone();
        for step in &mut recipe.steps {
            let outputs = step.outputs();
            for argument in &mut step.0 {
                if argument.name == "-o" {
                    *argument = Argument::option("-o", &moved(&argument.value));
                } else if argument.is_input() && made.iter().any(|path| path.ends_with(file_name(&argument.value))) {
                    *argument = Argument::input(&moved(&argument.value));
                }
            }
            made.extend(outputs);
        }
        recipe
    }
}

pub(super) fn redirected(recipe: &Recipe, folder: &Path) -> Recipe {
    let place = folder.to_string_lossy();
    recipe.with_outputs_in(folder).map(|step| {
        let links = !step.0.iter().any(Argument::is_mode) || step.has("-dlink") || step.has("-lib");
        let mut step = match (step.has("-o"), links) {
            (true, _) => step.clone(),
            (false, true) => step.with(["-o", &format!("{place}/a.out")]),
            (false, false) => step.with(["-odir", &place]),
        };
        if links && recipe.steps.len() > 1 {
            step.0.insert(0, Argument::option("-L", &place));
        }
        step
    })
}

fn writes(entry: &str) -> bool {
    entry == "-o" || FORWARDED_SIDE_EFFECTS.iter().any(|start| entry.starts_with(start))
}

/// Tells, for each of another tool's words in turn, whether it has nothing to do with writing a file.
fn harmless_words() -> impl FnMut(&&str) -> bool {
    let mut is_operand = false;
    move |entry| !std::mem::replace(&mut is_operand, WITH_OPERAND.contains(entry)) && !writes(entry)
}

/// The words of gcc or clang, without its output and the other files that it would write.
pub fn without_host_outputs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).filter(harmless_words()).collect()
}

pub(super) fn without_side_effects(arguments: &Arguments) -> Arguments {
    let mut is_harmless = harmless_words();
    let harmless = |argument: Argument| {
        if argument.name == "-o" {
            return Some(argument);
        }
        if !argument.name.starts_with("-X") {
            let is_for_linker = argument.name.starts_with("-Wl") && argument.name.split(',').any(writes);
            return (!writes(&argument.name) && !is_for_linker).then_some(argument);
        }
        // gcc's own lists, as in `-Wp,-MD,file`, reach it only with escaped commas.
        if argument.value.contains("\\,") {
            return (!argument.list().any(writes)).then(|| argument.clone());
        }
        let kept = argument.list().filter(&mut is_harmless).collect_vec();
        match kept.len() {
            count if count == argument.list().count() => Some(argument.clone()),
            0 => None,
            _ => Some(Argument::option(&argument.name, &kept.join(","))),
        }
    };
    Arguments(arguments.without_options(&SIDE_EFFECTS).0.into_iter().filter_map(harmless).collect())
}
