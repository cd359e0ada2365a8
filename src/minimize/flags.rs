//! Reduces the commands of a case to what matters.

mod outputs;
mod run;

use anyhow::Result;
use itertools::Itertools;

use super::{Answer, CompilerOracle, Oracle};
use crate::failure::Architecture;
use crate::nvcc::{Argument, Arguments, Recipe};
use crate::process::{parallel_find, parallel_map};
use crate::syntax::Source;
use crate::toolkit::Arch;

/// With each entry of a forwarded list, such as `-Xcompiler -fPIC,-Wall`, as an option of its own.
pub fn separated(arguments: &Arguments) -> Arguments {
    let separate = |argument: &Argument| {
        let is_list =
            ["-Xcompiler", "-Xptxas", "-Xnvlink"].contains(&argument.name.as_str()) && argument.list().count() > 1;
        match is_list
            && argument.list().all(|entry| {
                entry.starts_with('-') && !entry.starts_with("-W") || entry.starts_with("-W") && entry.len() > 3
            }) {
            true => argument.list().map(|entry| Argument::option(&argument.name, entry)).collect(),
            false => vec![argument.clone()],
        }
    };
    Arguments(arguments.0.iter().flat_map(separate).collect())
}

/// The options that could be left out. What is built, where it goes and for which GPU are not among them.
pub fn optional(recipe: &Recipe) -> Vec<Argument> {
    let is_optional = |argument: &&Argument| {
        !argument.is_source()
            && !argument.is_mode()
            && !argument.is_target()
            && !["-o", "-shared"].contains(&argument.name.as_str())
    };
    recipe.steps.iter().flat_map(|step| &step.0).filter(is_optional).unique().cloned().collect()
}

pub fn without(recipe: &Recipe, dropped: &[Argument]) -> Recipe {
    recipe.map(|step| step.without(|argument| dropped.contains(argument)))
}

/// Drops from the oracle's recipes all that the failure does not need, and gives the rest neutral names where it can.
pub fn minimize(oracle: &mut CompilerOracle, sources: &[Source], jobs: usize) -> Result<()> {
    run::minimize(oracle, sources)?;
    drop_options(oracle, sources, jobs)?;
    simplify_architecture(oracle, sources, jobs)?;
    outputs::rename(oracle, sources)
}

/// Whether the failure stays if the recipe and its controls are all changed in one way.
fn keeps_failing(oracle: &CompilerOracle, sources: &[Source], change: impl Fn(&Recipe) -> Recipe) -> Result<bool> {
    let mut changed = oracle.clone();
    apply(&mut changed, change);
    Ok(changed.test(sources)? == Answer::Interesting)
}

fn apply(oracle: &mut CompilerOracle, change: impl Fn(&Recipe) -> Recipe) {
    oracle.recipe = change(&oracle.recipe);
    oracle.witnesses.controls.iter_mut().for_each(|control| *control = change(control));
}

/// None if that will do, or else the first of its generation, or else the same without its suffix.
fn simplify_architecture(oracle: &mut CompilerOracle, sources: &[Source], jobs: usize) -> Result<()> {
    let named = oracle.recipe.steps.iter().flat_map(Arguments::architectures).next();
    let Some(own) = named.filter(|_| oracle.rules.architecture != Architecture::Fixed) else { return Ok(()) };
    // cicc has another back end from sm_100 on.
    let listed = oracle.fast().toolkit.architectures.iter().copied();
    let first =
        listed.filter(|_| own.suffix.is_some() || own.number >= 100).find(|arch| arch.number >= own.number.min(100));
    let plainer = first.into_iter().chain([Arch { suffix: None, ..own }]).filter(|arch| *arch != own).dedup();
    let placed = |recipe: &Recipe, arch: Option<Arch>| {
        recipe.map(|step| step.without(Argument::is_target).with(arch.map(Arch::option)))
    };
    let choices = [None].into_iter().chain(plainer.map(Some)).collect_vec();
    let fails_for =
        |&arch: &Option<Arch>| Ok(keeps_failing(oracle, sources, |recipe| placed(recipe, arch))?.then_some(arch));
    if let Some(arch) = parallel_find(jobs, &choices, fails_for)? {
        apply(oracle, |recipe| placed(recipe, arch));
    }
    Ok(())
}

fn drop_options(oracle: &mut CompilerOracle, sources: &[Source], jobs: usize) -> Result<()> {
    let fails_without = |dropped: &[Argument]| keeps_failing(oracle, sources, |recipe| without(recipe, dropped));
    let mut dropped = optional(&oracle.recipe);
    if !dropped.is_empty() && !fails_without(&dropped)? {
        let alone = parallel_map(jobs, &dropped, |flag| fails_without(std::slice::from_ref(flag)))?;
        let spare = dropped.drain(..).zip(alone).filter_map(|(flag, is_spare)| is_spare.then_some(flag)).collect_vec();
        let go_together = fails_without(&spare)?;
        // Two options can each be spare only because of the other.
        for flag in spare {
            dropped.push(flag);
            if !go_together && !fails_without(&dropped)? {
                dropped.pop();
            }
        }
    }
    apply(oracle, |recipe| without(recipe, &dropped));
    Ok(())
}
