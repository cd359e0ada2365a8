//! Why builds of a program differ. Most often the compiler is not to blame.

use anyhow::Result;
use itertools::Itertools;

use super::builds::{Built, applied, exactly_rounded, references, stage_to_blame};
use super::sanitizers::{Sanitized, sanitize};
use crate::failure::{Cause, Comparisons, Compiler, Files, Input, Observation};
use crate::nvcc::Recipe;
use crate::process::{join, parallel_map};
use crate::syntax::{TokenKind, pieces};
use crate::verdict::{Comparison, Compiled, Difference, Failure, Kind, Reference, Run, Stage};

/// Of each build whose result is believed.
const RUNS: usize = 3;
/// Numbers that agree to this share differ by rounding.
const NEARNESS: f64 = 1e-4;
/// A slower build gives these another value.
const CLOCKS: [&str; 7] =
    ["clock", "clock64", "clock_gettime", "gettimeofday", "cudaEventElapsedTime", "globaltimer", "__rdtsc"];

pub fn detect(compiler: Compiler, input: Input, compiled: Compiled, comparisons: &Comparisons) -> Result<Observation> {
    let launches = launches_kernels(compiler, input)?;
    let uses_gpu = launches && comparisons.has_gpu;
    let references = references(input.recipe, comparisons, uses_gpu);
    let mut observation = examine(compiler, input, compiled, &references, uses_gpu)?;
    if let Some(explanation) = &mut observation.explanation {
        if launches && !uses_gpu {
            explanation.push_str("\nThere is no GPU here, so its kernels did not run.");
        }
        if comparisons.good_options.is_some() && observation.cause.is_none() {
            explanation.push_str("\nOf --good-args, only the architecture and the optimizers' options count, since others change the program itself.");
        }
    }
    Ok(observation)
}

/// A finding if some of the `references` give another result, and nothing but the compiler can be the reason.
pub fn examine(
    compiler: Compiler,
    input: Input,
    compiled: Compiled,
    references: &[Reference],
    uses_gpu: bool,
) -> Result<Observation> {
    let explained = |cause, text: String| Observation { cause, ..Observation::explained(compiled.clone(), text) };
    let build = |reference: &Option<&Reference>| match reference {
        Some(reference) => Built::as_reference(compiler, input, reference),
        None => Built::of(compiler, input),
    };
    let mut builds =
        parallel_map(compiler.jobs, &[None].into_iter().chain(references.iter().map(Some)).collect_vec(), build)?;
    let own = builds.remove(0);
    let Some(actual) = own.run.clone() else { return Ok(Observation::of(own.compiled)) };
    let ran =
        references.iter().zip(&builds).filter_map(|(reference, built)| Some((reference, built, built.run.as_ref()?)));
    let ran = ran.collect_vec();
    let differing = ran.iter().filter(|(.., run)| **run != actual).collect_vec();
    // The result that most of them give. In a tie, the one that is believed first.
    let best = differing.iter().rev().max_by_key(|(.., run)| differing.iter().filter(|other| other.2 == *run).count());

    // A miscompile can cause a bad access too, so the sanitizers get the build that is believed.
    let (believed_compiler, believed) = match best {
        Some((reference, ..)) => applied(compiler, input.recipe, reference)?,
        None => (compiler, input.recipe.clone()),
    };
    let difference = best.map(|(reference, _, run)| (reference, Difference::between(run, &actual)));
    let opening = difference.as_ref().map_or_else(String::new, |(reference, difference)| {
        let [expected, actual] = difference.phrases();
        format!("The program {actual}, and {reference} it {expected}. ")
    });
    let clean_under = match sanitize(believed_compiler, input.under(&believed), uses_gpu)? {
        Sanitized::Clean(names) => names,
        Sanitized::Fault(report) => {
            return Ok(explained(Some(Cause::Program), format!("{opening}The fault is in the program. {report}")));
        }
    };
    for built in [&own].into_iter().chain(best.map(|(_, built, _)| *built)) {
        if let Some(text) = unsteadiness(compiler, built)? {
            return Ok(explained(Some(Cause::RunToRun), text));
        }
    }
    let (Some((reference, _, expected)), Some((_, difference))) = (best, difference) else {
        let others = ran.iter().map(|(reference, ..)| format!(", and the same {reference}")).join("");
        return Ok(explained(
            None,
            format!("It gives the same output and status each time{others}. The sanitizers find nothing."),
        ));
    };
    let agree_under = |change: &(dyn Fn(&Recipe) -> Recipe + Sync)| {
        let run = |compiler, recipe| Ok(Built::of(compiler, input.under(&change(recipe)))?.run);
        let (one, other) = join(compiler.jobs, || run(compiler, input.recipe), || run(believed_compiler, &believed))?;
        anyhow::Ok(one.is_some() && one == other)
    };
    if agree_under(&exactly_rounded)? {
        let text = "That is rounding, and no bug: the builds agree with -fmad=false and without fast math. The compiler may fuse a product and a sum, and round them once.";
        return Ok(explained(Some(Cause::Rounding), opening + text));
    }
    if differ_in_last_digits(expected, &actual) {
        let text = "The numbers differ only in their last digits, as those of math functions may.";
        return Ok(explained(Some(Cause::Rounding), opening + text));
    }
    if reads_a_clock(input) {
        return Ok(explained(Some(Cause::RunToRun), opening + "It reads a clock, and some builds are slower."));
    }
    let agreeing = differing.iter().filter(|other| other.2 == *expected).map(|(reference, ..)| (*reference).clone());
    let references = [(*reference).clone()].into_iter().chain(agreeing).dedup().collect_vec();
    let stage = stage_to_blame(&references, uses_gpu);
    if stage == Stage::Host && agree_under(&|recipe| recipe.with_option(&["-Xcompiler", "-fno-strict-aliasing"]))? {
        let text = "The builds agree with -Xcompiler -fno-strict-aliasing, so the program probably reads an object through a pointer of another type.";
        return Ok(explained(Some(Cause::Program), opening + text));
    }
    let comparison = Comparison::Results { references, difference: difference.into(), clean_under, uses_gpu };
    let failure = Failure::new(stage, Kind::WrongCode, "a program gets a wrong result", Vec::new());
    let failure = Failure { status: actual.status, comparison: Some(comparison), ..failure };
    Ok(Observation::of(own.compiled.with_failure(failure)))
}

fn unsteadiness(compiler: Compiler, built: &Built) -> Result<Option<String>> {
    for _ in 1..RUNS {
        let again = built.program.run(compiler.runner)?.1;
        if again != built.run {
            let phrases =
                built.run.as_ref().zip(again).map(|(first, again)| Difference::between(first, &again).phrases());
            let [first, again] = phrases.unwrap_or_else(|| ["ends".into(), "crashes".into()]);
            return Ok(Some(format!(
                "The result differs from run to run, so builds cannot be compared: one run {first}, and another {again}. Times, addresses and the order of atomic sums do that."
            )));
        }
    }
    Ok(None)
}

fn launches_kernels(compiler: Compiler, input: Input) -> Result<bool> {
    input.with_folder(|cwd| {
        for (step, source) in input.recipe.sources().filter(|(_, source)| !source.ends_with(".ptx")) {
            if compiler.driver().preprocess(step, source, Stage::Host, cwd)?.contains("<<<") {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

/// Only a reduced case tells, since every program has these names in its headers.
fn reads_a_clock(input: Input) -> bool {
    let Files::Sources(sources) = input.files else { return false };
    let mut pieces = sources.iter().flat_map(|source| pieces(&source.text, source.language()));
    pieces.any(|(kind, piece)| match kind {
        TokenKind::Quoted => piece.contains("%clock") || piece.contains("%globaltimer"),
        _ => CLOCKS.contains(&piece) || piece.ends_with("_clock"),
    })
}

fn differ_in_last_digits(one: &Run, other: &Run) -> bool {
    let words = |run: &Run| {
        run.output.split(|c: char| c.is_whitespace() || ",;:=()[]".contains(c)).map(String::from).collect_vec()
    };
    let number = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains('.'));
    let is_near = |(a, b): (&String, &String)| {
        a == b || number(a).zip(number(b)).is_some_and(|(a, b)| (a - b).abs() <= NEARNESS * a.abs().max(b.abs()))
    };
    let (own, others) = (words(one), words(other));
    one.status == other.status && own.len() == others.len() && own.iter().zip(&others).all(is_near)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fractions_are_rounded() {
        let near = |one: &str, other: &str| {
            differ_in_last_digits(&Run { status: 0, output: one.into() }, &Run { status: 0, output: other.into() })
        };
        assert!(near("sum=0.8414710, 3\n", "sum=0.8414709, 3\n"));
        assert!(!near("1000000", "1000001") && !near("0.5", "0.6") && !near("0.5 a", "0.5"));
    }
}
