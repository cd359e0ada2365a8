//! The batches that look for wrong code.

use anyhow::Result;
use itertools::Itertools;

use super::batch::{Depth, Run, trial};
use super::job::{Hit, Seed};
use super::{Batch, Trial};
use crate::execute::gpu::Device;
use crate::generate::{Class, Program, Target};
use crate::nvcc::{Arguments, Case};
use crate::triage::Validity;
use crate::triage::wrong_code::{Checker, Readings, Sorted, Test};
use crate::verdict::Compiled;

/// So many are compiled as one file.
const PROGRAMS_PER_COMPILE: usize = 10;

/// Without a GPU, only what also runs on the host can be judged.
pub(super) fn target(batch: &Batch, device: Option<&dyn Device>) -> Target {
    const ON_GPU: [Target; 5] =
        [Target::DefinedPtx, Target::Defined, Target::DefinedPtx, Target::DefinedOnGpu, Target::DefinedPtx];
    device.map_or(Target::Defined, |_| ON_GPU[batch.index as usize % ON_GPU.len()])
}

/// A program in PTX costs a tenth of one in C++.
pub(super) fn programs(batch: &Batch, target: Target) -> u64 {
    batch.programs * if target == Target::DefinedPtx { 10 } else { 1 }
}

impl Run<'_> {
    pub(super) fn check_if_due(&mut self, is_last: bool) -> Result<()> {
        if self.unchecked.len() < if is_last { 1 } else { PROGRAMS_PER_COMPILE } {
            return Ok(());
        }
        let programs = std::mem::take(&mut self.unchecked);
        self.compare(&programs)
    }

    fn compare(&mut self, programs: &[Program]) -> Result<()> {
        let checker = Checker::new(self.lab, self.worker.device.as_deref());
        let test = |program: &Program| Test::generated(&program.case, program.class == Class::Defined);
        let tests = programs.iter().map(test).collect_vec();
        let built = match (checker.build(&tests, checker.device.is_some())?, programs) {
            (Ok(built), _) => built,
            (Err(options), [program]) => return self.count_failure(program, &options),
            _ => return programs.chunks(1).try_for_each(|alone| self.compare(alone)),
        };
        for ((program, test), readings) in programs.iter().zip(&tests).zip(built.read(checker.device)?) {
            self.totals.compiles += built.builds() - 1;
            self.totals.ran_on_gpu += u64::from(checker.device.is_some());
            self.count(
                &program.case,
                &Trial { compiled: Compiled::default(), validity: Validity::Valid },
                Some(program),
            )?;
            self.judge(&checker, program, test, &readings)?;
        }
        Ok(())
    }

    /// A program that does not compile is tried like any other.
    fn count_failure(&mut self, program: &Program, options: &Arguments) -> Result<()> {
        let case = Case::new(program.case.sources.clone(), options.with(["-cubin"]).words());
        let program = Program { case, ..program.clone() };
        let trial = trial(self.lab.fast, self.lab.runner, self.generator.setup, &program, Depth::Device)?;
        self.count(&program.case, &trial, Some(&program))
    }

    fn judge(&mut self, checker: &Checker, program: &Program, test: &Test, readings: &Readings) -> Result<()> {
        let listing = || format!("// nvcc {}\n{}", test.options.words().join(" "), test.kernel.text);
        match readings.gave_up() {
            Some(reason) => {
                self.totals.not_evaluated += 1;
                tracing::debug!("the evaluator gives up: {reason}\n{}", listing());
            }
            None => self.totals.evaluated += 1,
        }
        if readings.agree() {
            return Ok(());
        }
        let (ids, triggers): (Vec<_>, Vec<_>) = self.batch.known.triggers.iter().map(|(id, one)| (id, one)).unzip();
        let sorted = match readings.suspect() {
            Some((build, _)) => {
                checker.sort(&test.under(build), &triggers, |signature| self.hits.is_known(signature))?
            }
            None => Sorted::Dismissed("no two opinions agree against a build"),
        };
        let (signature, finding) = match sorted {
            Sorted::Known(at) => (triggers[at].signature.clone(), Some(ids[at].clone())),
            Sorted::Repeated(signature) => (signature, None),
            Sorted::New(analysis) => {
                let signature = analysis.failure.id.clone();
                self.hits.add_discovery(*analysis);
                (signature, None)
            }
            Sorted::Dismissed(reason) => {
                self.totals.unexplained += 1;
                tracing::debug!("a mismatch is not reported: {reason}\n// {}\n{}", readings.summary(), listing());
                return Ok(());
            }
        };
        let (signature, toolkit) = (Some(signature), self.batch.toolkit);
        let seed = Some(Seed { target: self.batch.target, derivation: program.derivation.clone() });
        self.hits.all.push(Hit { signature, finding, toolkit, input: None, seed, is_slow: false });
        Ok(())
    }
}
