//! Gives the files that a case builds neutral names, in place of those of the user's project.

use anyhow::Result;
use itertools::Itertools;

use super::{apply, keeps_failing};
use crate::minimize::CompilerOracle;
use crate::nvcc::{Argument, Arguments, Recipe};
use crate::syntax::Source;

pub(super) fn rename(oracle: &mut CompilerOracle, sources: &[Source]) -> Result<()> {
    let outputs =
        oracle.recipe.steps.iter().filter_map(|step| step.value("-o")).unique().map(String::from).collect_vec();
    for (index, old) in outputs.iter().enumerate() {
        let new = match old.rsplit_once('.') {
            None if index + 1 == outputs.len() => "app".to_owned(),
            None => format!("built{}", index + 1),
            Some((_, extension)) if library_name(old).is_some() => format!("libbuilt{}.{extension}", index + 1),
            Some((_, extension)) => format!("built{}.{extension}", index + 1),
        };
        if !outputs.contains(&new) && keeps_failing(oracle, sources, |recipe| renamed(recipe, old, &new))? {
            apply(oracle, |recipe| renamed(recipe, old, &new));
        }
    }
    Ok(())
}

/// What `-l` calls the file.
fn library_name(file: &str) -> Option<&str> {
    let rest = file.strip_prefix("lib")?;
    rest.strip_suffix(".so").or_else(|| rest.strip_suffix(".a"))
}

fn renamed(recipe: &Recipe, old: &str, new: &str) -> Recipe {
    let libraries = library_name(old).zip(library_name(new));
    let rename = |argument: &Argument| match (argument.name.as_str(), libraries) {
        ("", _) if argument.value == old => Argument::input(new),
        ("-o", _) if argument.value == old => Argument::option("-o", new),
        ("-l", Some((old, new))) if argument.value == old => Argument::option("-l", new),
        _ => argument.clone(),
    };
    let mut recipe = recipe.map(|step| Arguments(step.0.iter().map(rename).collect()));
    let mentions = recipe.run.iter_mut().flatten().filter(|word| word.strip_prefix("./") == Some(old));
    mentions.for_each(|word| *word = format!("./{new}"));
    recipe
}
