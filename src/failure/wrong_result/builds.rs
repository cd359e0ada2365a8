//! The other builds of a program whose results are compared with its own.

use anyhow::Result;

use crate::failure::{Comparisons, Compiler, Input};
use crate::nvcc::{Argument, Arguments, Program, Recipe};
use crate::verdict::{Compiled, Reference, Run, Stage, Verdict};

/// They change how floating-point numbers are rounded.
const ROUNDING: [&str; 5] = ["-use_fast_math", "-fmad", "-ftz", "-prec-div", "-prec-sqrt"];
/// With those, they steer the optimizers, and leave the program's text as it is.
const OPTIMIZING: [&str; 11] =
    ["-O", "-g", "-G", "-dopt", "-lineinfo", "-Xptxas", "-Xcicc", "-Ofc", "-dlto", "-maxrregcount", "-split-compile"];

/// Each switches an optimizer off. The first that gives the expected result names the stage to blame.
const WITHOUT_OPTIMIZER: [(&[&str], Stage); 4] = [
    (&["-Xptxas", "-O0"], Stage::Ptxas),
    (&["-Xcicc", "-O0"], Stage::Cicc),
    (&["-G"], Stage::Cicc),
    (&["-O0"], Stage::Host),
];

/// A build that has been run once.
pub struct Built {
    pub compiled: Compiled,
    pub program: Program,
    /// `None` if it does not build, crashes or passes a limit.
    pub run: Option<Run>,
}

impl Built {
    pub fn of(compiler: Compiler, input: Input) -> Result<Self> {
        let (mut compiled, program) = compiler.build_program(input)?;
        let mut run = None;
        if compiled.verdict == Verdict::Pass {
            let ended;
            (ended, run) = program.run(compiler.runner)?;
            compiled.then(ended);
        }
        Ok(Self { compiled, program, run })
    }

    pub fn as_reference(compiler: Compiler, input: Input, reference: &Reference) -> Result<Self> {
        let (compiler, recipe) = applied(compiler, input.recipe, reference)?;
        Self::of(compiler, input.under(&recipe))
    }
}

pub fn applied<'a>(compiler: Compiler<'a>, recipe: &Recipe, reference: &Reference) -> Result<(Compiler<'a>, Recipe)> {
    Ok(match reference {
        Reference::Toolkit(build) => (compiler.with_toolkit(*build)?, recipe.clone()),
        Reference::With(words) => (compiler, recipe.with_option(words)),
        Reference::Options(words) => {
            let names_target = Arguments::parse(words).0.iter().any(Argument::is_target);
            let is_replaced = |argument: &Argument| steers(argument) || names_target && argument.is_target();
            (compiler, recipe.map(|step| step.without(is_replaced).with(words)))
        }
    })
}

fn steers(argument: &Argument) -> bool {
    let is_for_host = argument.name == "-Xcompiler" && argument.list().all(|entry| entry.starts_with("-O"));
    is_for_host || ROUNDING.iter().chain(&OPTIMIZING).any(|name| *name == argument.name)
}

/// In the order in which they are believed: what the user says works, and then the least optimized.
pub fn references(recipe: &Recipe, comparisons: &Comparisons, uses_gpu: bool) -> Vec<Reference> {
    let has = |name| recipe.steps.iter().any(|step| step.has(name));
    let good = comparisons.good_options.iter();
    let good = good.map(|good| good.without(|argument| !steers(argument) && !argument.is_target()).words());
    let mut references: Vec<_> =
        good.map(Reference::Options).chain(comparisons.baseline.map(Reference::Toolkit)).collect();
    for (words, stage) in WITHOUT_OPTIMIZER.iter().rev() {
        let is_in_use = match stage {
            Stage::Host => has("-O") || has("-Xcompiler"),
            _ => uses_gpu && !has("-G"),
        };
        references.extend(is_in_use.then(|| Reference::With(words.iter().copied().map(String::from).collect())));
    }
    references.extend((uses_gpu && has("-G")).then(|| Reference::Options(Vec::new())));
    references
}

/// `agreeing` give the expected result. If no optimizer makes the difference, the front end does.
pub fn stage_to_blame(agreeing: &[Reference], uses_gpu: bool) -> Stage {
    let agrees = |words: &[&str]| agreeing.iter().any(|one| matches!(one, Reference::With(own) if own == words));
    let found = WITHOUT_OPTIMIZER.iter().find(|(words, _)| agrees(words));
    found.map_or(if uses_gpu { Stage::Cicc } else { Stage::Cudafe }, |(_, stage)| *stage)
}

/// With every operation rounded by itself, as the standard says.
pub fn exactly_rounded(recipe: &Recipe) -> Recipe {
    let exact = ["-fmad=false", "-Xcompiler", "-ffp-contract=off", "-Xcompiler", "-fno-fast-math"];
    // They come last, since the host compiler follows the last of two options.
    recipe.map(|step| Arguments([step.without_options(&ROUNDING).0, Arguments::parse(exact).0].concat()))
}
