//! Keeps what a user's command writes away from the user's files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{Argument, Arguments, Recipe, UserCommand, read_verbatim};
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
const FORWARDED_SIDE_EFFECTS: [&str; 12] = [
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
];
/// Of those, the ones whose operand is the next entry.
const WITH_OPERAND: [&str; 5] = ["-MF", "-MT", "-MQ", "-Map", "--dependency-file"];

impl UserCommand {
    /// Without `run`, nothing that was built is ever run.
    pub fn recipe(&self, run: bool) -> Result<Recipe> {
        let mut recipe = Recipe { steps: self.steps.clone(), ..Recipe::default() };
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

impl Recipe {
    /// With each output in `folder` under its file name, and later steps taking it from there.
    pub fn with_outputs_in(&self, folder: &Path) -> Self {
        let moved = |path: &str| folder.join(file_name(path)).to_string_lossy().into_owned();
        let mut made: Vec<String> = Vec::new();
        let mut recipe = self.clone();
        for step in &mut recipe.steps {
            let objects: Vec<String> = step
                .sources()
                .map(|source| Path::new(file_name(source)).with_extension("o").to_string_lossy().into_owned())
                .collect();
            for argument in &mut step.0 {
                if argument.name == "-o" {
                    made.push(file_name(&argument.value).to_owned());
                    *argument = Argument::option("-o", &moved(&argument.value));
                } else if argument.is_input() && made.iter().any(|name| name == file_name(&argument.value)) {
                    *argument = Argument::input(&moved(&argument.value));
                }
            }
            made.extend(objects.into_iter().filter(|_| step.has("-c") || step.has("-dc")));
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

pub(super) fn without_side_effects(arguments: &Arguments) -> Arguments {
    let writes = |entry: &str| FORWARDED_SIDE_EFFECTS.iter().any(|start| entry.starts_with(start));
    let mut is_operand = false;
    let mut is_harmless =
        |entry: &&str| !std::mem::replace(&mut is_operand, WITH_OPERAND.contains(entry)) && !writes(entry);
    let harmless = |argument: Argument| {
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
