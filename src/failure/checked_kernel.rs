//! A generated kernel computes another value than the one that its program expects.

use anyhow::Result;
use itertools::Itertools;

use super::crash::fails_saying;
use super::wrong_result::WrongResult;
use super::{Compiler, Description, Facts, Files, Input, Model, Needs, Replay, Rules};
use crate::execute::evaluator::{Module, Strictness};
use crate::execute::{Expectation, KERNEL, Kernel};
use crate::nvcc::Recipe;
use crate::verdict::{Agreement, Compiled, Failure, Miscompile, Stage, Verdict};

pub struct CheckedKernel;

impl Model for CheckedKernel {
    fn rules(&self, failure: &Failure) -> Rules {
        WrongResult.rules(failure)
    }

    fn describe(&self, facts: &Facts) -> Description {
        let expectation = facts.case.sources.first().and_then(|source| Kernel::from_reproducer(&source.text));
        let blame = format!("{} is where the difference arises", facts.failure.stage);
        let (Some((_, expectation)), Some(known)) = (expectation, &facts.failure.miscompile) else {
            let happened = format!("The kernel computes other values; {blame}.");
            return Description { caveat: None, expected: "The kernel computes the expected values.".into(), happened };
        };
        let (expected, happened) = match (expectation, known.actual) {
            (Expectation::Word { index, value }, Some(actual)) => {
                (format!("`out[{index}]` is {value:#x}"), format!("`out[{index}]` is {actual:#x}"))
            }
            _ => ("The kernel runs to its end".into(), "The kernel faults".into()),
        };
        let caveat =
            "This has not run on a GPU. Its values come from ciccada's evaluator, which ran the PTX below on the CPU.";
        let witnesses = known.agreeing.iter().map(|agreement| format!("- {}", witness(*agreement))).join("\n");
        Description {
            caveat: (!known.ran_on_gpu).then(|| caveat.into()),
            expected: format!("{expected}. That is what these give:\n\n{witnesses}"),
            happened: format!("{happened}; {blame}."),
        }
    }

    fn replay(&self, facts: &Facts) -> Result<Replay> {
        Ok(Replay { shows: fails_saying(facts.failure.marker.as_deref().unwrap_or_default())?, ..Replay::default() })
    }

    fn needs(&self, failure: &Failure) -> Needs {
        Needs { gpu: !shows_in_ptx(failure), toolkit: None }
    }

    fn observe(&self, compiler: Compiler, input: Input, failure: &Failure) -> Result<Compiled> {
        if let Files::Sources([source]) = input.files
            && let Some((kernel, expectation)) = Kernel::from_reproducer(&source.text).filter(|_| shows_in_ptx(failure))
        {
            let recipe = Recipe { run: None, ..input.recipe.map(|step| step.without_options(&["-o"]).with(["-ptx"])) };
            let compiled = compiler.compile(input.under(&recipe))?;
            let Some(ptx) = compiled.ptx.as_ref().filter(|_| compiled.verdict == Verdict::Pass) else {
                return Ok(compiled);
            };
            let outputs = Module::parse(ptx).and_then(|module| module.run(KERNEL, &kernel.launch, Strictness::Results));
            return Ok(match outputs {
                Ok(outputs) if expectation.is_met_by(Some(&outputs)) => compiled,
                Ok(_) => compiled.with_failure(failure.clone()),
                // That is no sign of a fix.
                Err(reason) => Compiled {
                    verdict: Verdict::Rejected,
                    output: format!("the evaluator gives up: {reason}"),
                    ..compiled
                },
            });
        }
        let compiled = compiler.compile(input)?;
        let is_wrong = failure.marker.as_ref().is_some_and(|marker| compiled.output.contains(marker));
        Ok(if is_wrong { compiled.with_failure(failure.clone()) } else { compiled })
    }
}

fn shows_in_ptx(failure: &Failure) -> bool {
    let is_wrong_value = |known: &Miscompile| known.is_evaluated && known.actual.is_some();
    failure.stage == Stage::Cicc && failure.miscompile.as_deref().is_some_and(is_wrong_value)
}

fn witness(agreement: Agreement) -> &'static str {
    match agreement {
        Agreement::Host => "the kernel as plain C++ on the host, where AddressSanitizer and UBSan find no fault in it",
        Agreement::OwnPtx => "the PTX of this build, run on the CPU as the ISA manual defines it",
        Agreement::OtherPtx => "the PTX with `-G` switched the other way, run on the CPU as the ISA manual defines it",
        Agreement::OtherAssembly => "the GPU, with `-Xptxas -O0` switched the other way",
    }
}
