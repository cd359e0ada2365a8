//! A program that is clean under the sanitizers gives another result than other builds of it agree on.

mod builds;
mod causes;
mod launch;
mod resident;
mod sanitizers;

use anyhow::Result;
use itertools::Itertools;

use self::builds::{Built, applied, exactly_rounded};
pub(super) use self::causes::detect;
use self::sanitizers::{Sanitized, sanitize};
use super::crash::name_of;
use super::{
    Architecture, Backend, Compiler, Controls, Description, Facts, Files, Input, Model, Needs, Replay, Rules, Rung,
};
use crate::nvcc::{HostCheck, Recipe, quoted};
use crate::process::{Limits, join, parallel_map};
use crate::syntax::Source;
use crate::verdict::{Comparison, Compiled, Difference, Failure, Reference, Run, Stage, Verdict};

/// Starting CUDA takes CPU time too, more so beside other tests.
const LEAST_CPU_LIMIT: std::time::Duration = std::time::Duration::from_secs(8);

pub struct WrongResult;

/// The parts of its comparison.
struct Results<'a> {
    references: &'a [Reference],
    difference: &'a Difference,
    clean_under: &'a [String],
    uses_gpu: bool,
}

fn results_of(failure: &Failure) -> Option<Results<'_>> {
    let Some(Comparison::Results { references, difference, clean_under, uses_gpu }) = &failure.comparison else {
        return None;
    };
    Some(Results { references, difference, clean_under, uses_gpu: *uses_gpu })
}

impl Model for WrongResult {
    fn rules(&self, failure: &Failure) -> Rules {
        let needs_gpu = results_of(failure).is_none_or(|results| results.uses_gpu);
        Rules {
            last_stage: None,
            host_checks: vec![HostCheck::UndefinedBehaviour],
            checks_library_text: true,
            controls: Controls::None,
            follows_releases: false,
            is_expensive: true,
            architecture: if needs_gpu { Architecture::Fixed } else { Architecture::Irrelevant },
            other_options: if needs_gpu { super::crash::options_for(Stage::Cicc) } else { &[&["-O0"], &["-O1"]] },
        }
    }

    fn describe(&self, facts: &Facts) -> Description {
        let [expected, happened] = results_of(facts.failure).map_or_else(Default::default, |results| {
            let [expected, actual] = results.difference.phrases();
            [
                format!("The program {expected}, as it does {}.", results.references.iter().join(", and ")),
                format!(
                    "It {actual}. {} is where the difference arises. The program is clean under {}.",
                    name_of(facts.failure.stage),
                    results.clean_under.join(" and ")
                ),
            ]
        });
        Description { caveat: None, expected, happened }
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        let Some(Results { difference, uses_gpu, .. }) = results_of(facts.failure) else {
            return Ok(Replay::default());
        };
        let gives = |run: &Run| {
            let line = format!("tail -c +{} output | head -c {} | head -n 1", difference.offset + 1, Difference::WIDTH);
            anyhow::Ok(format!(r#"[ "$status" -eq {} ] && [ "$({line})" = {} ]"#, run.status, quoted([&run.output])?))
        };
        // A launch that fails leaves a result too, which may happen to be one of the two.
        let targets = facts.case.recipe.steps[0].without(|argument| !argument.is_target()).words();
        let probe = format!(
            "echo '__global__ void k() {{}} int main() {{ k<<<1, 1>>>(); return cudaGetLastError() || cudaDeviceSynchronize(); }}' >gpu.cu\n\
             \"$NVCC\" {} gpu.cu -o gpu || exit 2\n./gpu || {{ echo \"no GPU here can run the case\" >&2; exit 2; }}\n",
            quoted(targets)?
        );
        Ok(Replay {
            setup: if uses_gpu { probe } else { String::new() },
            shows: gives(&difference.actual)?,
            works: Some(gives(&difference.expected)?),
            ..Replay::default()
        })
    }

    fn needs(&self, failure: &Failure) -> Needs {
        results_of(failure).map_or_else(Needs::default, |results| Needs {
            gpu: results.uses_gpu,
            toolkit: if let Reference::Toolkit(build) = results.references[0] { Some(build) } else { None },
        })
    }

    fn observe(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        let Some(Results { references, clean_under, uses_gpu, .. }) = results_of(failure) else {
            return compiler.compile(input);
        };
        let lacks_launch = |sources: &[Source]| {
            !sources.iter().any(|source| source.text.contains("<<<") || source.text.contains("#include"))
        };
        if uses_gpu && matches!(input.files, Files::Sources(sources) if lacks_launch(sources)) {
            return Ok(Compiled::default());
        }
        // With few cores, the other tests keep them busy.
        let (believed_compiler, believed) = applied(compiler, input.recipe, &references[0])?;
        let ((own, actual), (believed, expected)) = join(
            compiler.jobs / 2,
            || result_of(compiler, input, uses_gpu),
            || result_of(believed_compiler, input.under(&believed), uses_gpu),
        )?;
        let Some(actual) = &actual else { return Ok(own) };
        let Some(expected) = &expected else { return Ok(Compiled { verdict: Verdict::Rejected, ..believed }) };
        if expected == actual {
            return Ok(own);
        }
        let (references, clean_under) = (references.to_vec(), clean_under.to_vec());
        let difference = Difference::between(expected, actual).into();
        let comparison = Some(Comparison::Results { references, difference, clean_under, uses_gpu });
        let found = Failure { status: actual.status, comparison, ..failure.clone() };
        Ok(own.with_failure(found))
    }

    fn confirm(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        let Some(Results { references, uses_gpu, .. }) = results_of(failure) else { return compiler.compile(input) };
        Ok(causes::examine(compiler, input, Compiled::default(), references, uses_gpu)?.compiled)
    }

    fn is_same(&self, found: &Failure, failure: &Failure, _: &[Source]) -> bool {
        found.symptom == failure.symptom
    }

    /// The result repeats, every other reference agrees with the first, rounding is not the reason, and the
    /// sanitizers find nothing.
    fn is_sound(&self, compiler: Compiler, input: Input, found: &Failure) -> Result<bool> {
        let Some(Results { references, difference, uses_gpu, .. }) = results_of(found) else { return Ok(false) };
        let (believed_compiler, believed) = applied(compiler, input.recipe, &references[0])?;
        let mut builds = vec![(compiler, input.recipe.clone())];
        // With one reference, that must repeat its result.
        for reference in &references[usize::from(references.len() > 1)..] {
            builds.push(applied(compiler, input.recipe, reference)?);
        }
        let compared = builds.len();
        if has_floating_point(input) {
            builds.extend([(compiler, exactly_rounded(input.recipe)), (believed_compiler, exactly_rounded(&believed))]);
        }
        let run = |(compiler, recipe): &(Compiler, Recipe)| Ok(result_of(*compiler, input.under(recipe), uses_gpu)?.1);
        let runs = parallel_map(compiler.jobs, &builds, run)?;
        let Some(runs) = runs.into_iter().collect::<Option<Vec<Run>>>() else { return Ok(false) };
        let (plain, exact) = runs.split_at(compared);
        let agree = plain[1..].iter().all_equal() && Difference::between(&plain[1], &plain[0]) == *difference;
        let is_clean =
            || Ok(matches!(sanitize(believed_compiler, input.under(&believed), uses_gpu)?, Sanitized::Clean(_)));
        if agree && exact.iter().all_unique() { is_clean() } else { Ok(false) }
    }

    fn ladder(&self, limits: Limits, cpu: std::time::Duration, _is_flaky: bool) -> Vec<Rung> {
        let limits = Limits { cpu: (2 * cpu).max(LEAST_CPU_LIMIT).min(limits.cpu), ..limits };
        [Backend::Fast, Backend::Driver { attempts: 1 }].map(|backend| Rung { backend, limits }).into()
    }

    fn simpler_main(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Option<String>> {
        match results_of(failure).filter(|results| results.uses_gpu) {
            Some(results) => launch::main_for_wrong_launch(compiler, input, &results.references[0]),
            None => Ok(None),
        }
    }
}

/// The build's messages, and the program's result unless it does not build or end well.
fn result_of(compiler: Compiler, input: Input, uses_gpu: bool) -> Result<(Compiled, Option<Run>)> {
    if uses_gpu && compiler.extent.is_some() && resident::can_run(input.recipe) {
        return resident::build_and_run(compiler, input);
    }
    Built::of(compiler, input).map(|built| (built.compiled, built.run))
}

fn has_floating_point(input: Input) -> bool {
    let Files::Sources(sources) = input.files else { return true };
    sources.iter().any(|source| ["float", "double", "half"].iter().any(|word| source.text.contains(word)))
}
