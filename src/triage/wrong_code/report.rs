//! From a mismatch to a finding: told from known bugs, confirmed with the real nvcc, and tried on other builds.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::needs::Subject;
use super::{Build, Checker, Mismatch, Test, ptx};
use crate::execute::evaluator::Module;
use crate::execute::gpu::Ran;
use crate::execute::{KERNEL, WRONG_VALUE};
use crate::nvcc::{Arguments, Case, Extent, FastPath};
use crate::process::parallel_map;
use crate::syntax::Source;
use crate::triage::{Analysis, Cell, Confirmed, Outcome, Trial, Trigger, Validity};
use crate::verdict::{Compiled, Failure, Kind, Miscompile, Stage, Verdict};

const OTHER_OPTIONS: [&[&str]; 4] = [&["-G"], &["-Xcicc", "-O0"], &["-Xptxas", "-O0"], &["-Xptxas", "-O1"]];

/// What a mismatch turns out to be.
pub enum Sorted {
    /// The bug of the known trigger with this index.
    Known(usize),
    /// It has this signature, for which `is_known` holds.
    Repeated(String),
    New(Box<Analysis>),
    /// For this reason.
    Dismissed(&'static str),
}

impl Checker<'_> {
    /// For a test whose own build was seen to differ from others.
    pub fn sort(&self, test: &Test, known: &[&Trigger], is_known: impl Fn(&str) -> bool) -> Result<Sorted> {
        let Some(mismatch) = self.check(test)? else {
            return Ok(Sorted::Dismissed("it does not repeat alone, or the sanitizers do not vouch for the kernel"));
        };
        let subject = Subject::new(self, test, &mismatch)?;
        for (index, trigger) in known.iter().enumerate() {
            if trigger.is_miscompile_of(mismatch.stage) && subject.is_explained_by(&trigger.needs)? {
                return Ok(Sorted::Known(index));
            }
        }
        // Where nothing that can be taken out makes it go away, only its reduction can say whether it is known.
        let guess = Some(subject.first_guess()?.join(", ")).filter(|guess| !guess.is_empty());
        let guess = guess.unwrap_or_else(|| format!("{:x}", xxhash_rust::xxh3::xxh3_64(test.kernel.text.as_bytes())));
        let failure = self.failure(test, &mismatch, &[format!("perhaps {guess}")], "a kernel that is not reduced yet");
        Ok(if is_known(&failure.id) {
            Sorted::Repeated(failure.id)
        } else if self.outcome(test, &mismatch, self.lab.fast, None)? == Outcome::Same {
            Sorted::New(Box::new(self.describe(test, &mismatch, failure, Compiled::default())?))
        } else {
            Sorted::Dismissed("the real nvcc does not show it")
        })
    }

    fn failure(&self, test: &Test, mismatch: &Mismatch, needs: &[String], source: &str) -> Failure {
        let Mismatch { stage, actual, agreeing, is_evaluated, .. } = mismatch.clone();
        let ran_on_gpu = self.device.is_some();
        let miscompile = Miscompile { actual, agreeing, is_evaluated, ran_on_gpu, ..Miscompile::default() };
        Failure {
            title: format!("{stage}: {} from {source}", if actual.is_some() { WRONG_VALUE } else { "a fault" }),
            marker: Some(WRONG_VALUE.into()),
            arch: test.options.architectures().first().copied(),
            status: 1,
            miscompile: Some(Box::new(miscompile)),
            ..Failure::new(stage, Kind::WrongCode, Miscompile::symptom(needs), Vec::new())
        }
    }

    fn describe(&self, test: &Test, mismatch: &Mismatch, failure: Failure, compiled: Compiled) -> Result<Analysis> {
        let confirmed =
            Confirmed::of(compiled.with_failure(failure), self.lab.runner.limits).context("it has no failure")?;
        self.lab.describe(test.case(mismatch.expectation), &confirmed, Validity::Valid)
    }

    /// What becomes of the reproducer's kernel with this toolkit. Without an extent, by the real nvcc.
    fn outcome(&self, test: &Test, mismatch: &Mismatch, fast: &FastPath, extent: Option<&Extent>) -> Result<Outcome> {
        let arch = test.options.architectures().first().map(|arch| arch.number);
        let runs = self.device.is_some_and(|device| Some(device.arch().number) == arch);
        if !runs && mismatch.stage != Stage::Cicc {
            return Ok(Outcome::Unsupported);
        }
        let options = test.options.with([if runs { "-cubin" } else { "-ptx" }]);
        // nvcc would delete the PTX, which an `Assembler` may start from.
        let words = options.with(extent.is_none().then_some("--keep")).words();
        let case = |text| Case::new(vec![Source::new("repro.cu", text)], words.clone());
        let compiled = match extent {
            Some(extent) => fast.compile(self.lab.runner, &case(test.kernel.cuda()), extent)?,
            None => fast.driver(self.lab.runner).compile(&case(test.kernel.reproducer(mismatch.expectation)))?,
        };
        let ran = match compiled.verdict {
            Verdict::Rejected => return Ok(Outcome::Rejected),
            Verdict::Finding(_) => return Ok(Outcome::Other),
            Verdict::Pass if runs => {
                self.run(&(self.assembler)(&options, compiled).context("nvcc wrote no cubin")?, &test.kernel.launch)?
            }
            Verdict::Pass => {
                let module = Module::parse(&compiled.ptx.context("nvcc wrote no PTX")?);
                match module.and_then(|module| module.run(KERNEL, &test.kernel.launch, test.strictness())) {
                    Ok(outputs) => Ran::Finished(outputs),
                    Err(_) => return Ok(Outcome::Unsupported),
                }
            }
        };
        Ok(match ran {
            _ if mismatch.expectation.is_met_by(ran.outputs()) => Outcome::Pass,
            Ran::Faulted if mismatch.actual.is_none() => Outcome::Same,
            Ran::Finished(_) => Outcome::Same,
            _ => Outcome::Other,
        })
    }

    /// On a test that was reduced from a finding with `original` as its failure.
    pub(super) fn report(&self, test: &Test, original: &Failure, is_minimized: bool) -> Result<Analysis> {
        let mismatch = self.check(test)?.context("the reduced kernel does not fail again")?;
        let is_confirmed = self.outcome(test, &mismatch, self.lab.fast, None)? == Outcome::Same;
        ensure!(is_confirmed, "the real nvcc does not show it in the reduced kernel");
        let mut program = self.lab.driver().compile(&test.case(mismatch.expectation))?;
        ensure!(!program.output.contains("error"), "the reduced program does not build:\n{}", program.output);
        program.output = program.output.lines().filter(|line| line.starts_with(WRONG_VALUE)).join("\n");
        program.ptx = None;
        if !is_minimized {
            let Failure { miscompile, .. } = self.failure(test, &mismatch, &[], "");
            return self.describe(test, &mismatch, Failure { miscompile, ..original.clone() }, program);
        }
        let needs = Subject::new(self, test, &mismatch)?.needs()?;
        let mut failure = self.failure(test, &mismatch, &needs.identifying, &listed(&needs.described));
        let ptx_of = |build: Build| -> Result<_> {
            let ptx = self.ptx(test.kernel.language, &test.kernel.text, &build.options(&test.options))?;
            Ok(ptx.as_deref().map(ptx::tidy))
        };
        if let Some(miscompile) = &mut failure.miscompile {
            miscompile.needs = needs.identifying;
            miscompile.ptx = ptx_of(Build::Own)?;
            miscompile.other_ptx = ptx_of(Build::OtherPtx)?.filter(|_| mismatch.stage == Stage::Cicc);
        }
        let (trials, matrix) = (self.trials(test, &mismatch)?, self.matrix(test, &mismatch)?);
        Ok(Analysis { is_minimized, trials, matrix, ..self.describe(test, &mismatch, failure, program)? })
    }

    fn trials(&self, test: &Test, mismatch: &Mismatch) -> Result<Vec<Trial>> {
        let present = test.options.0.iter().filter(|option| !option.is_target());
        let fewer = present.map(|option| (format!("without {option}"), test.options.without(|other| other == option)));
        let added = OTHER_OPTIONS.iter().map(|words| Arguments::parse(words.iter().copied()).0.remove(0));
        let more = added
            .filter(|option| !test.options.0.contains(option) && (self.device.is_some() || option.name != "-Xptxas"))
            .map(|option| (format!("with {option}"), test.options.without_options(&[&option.name]).with(option.words)));
        parallel_map(self.lab.jobs, &fewer.chain(more).collect_vec(), |(change, options)| {
            let changed = Test { options: options.clone(), ..test.clone() };
            let outcome = self.outcome(&changed, mismatch, self.lab.fast, Some(&Extent::default()))?;
            Ok(Trial { change: change.clone(), outcome })
        })
    }

    /// A bug of cicc is tried on every architecture, and one of ptxas on the GPU's.
    fn matrix(&self, test: &Test, mismatch: &Mismatch) -> Result<Vec<Cell>> {
        let own = test.options.architectures();
        let places = self.lab.matrix.iter().flat_map(|fast| {
            let others = fast.toolkit.architectures.iter().filter(|_| mismatch.stage == Stage::Cicc);
            others.chain(&own).sorted().dedup().cartesian_product([false, true]).map(move |place| (fast, place))
        });
        parallel_map(self.lab.jobs, &places.collect_vec(), |&(fast, (&arch, debug))| {
            let options = test.options.without_options(&["-G"]).with_arch(arch).with(debug.then_some("-G"));
            let outcome = if fast.toolkit.supports(arch) {
                self.outcome(&Test { options, ..test.clone() }, mismatch, fast, Some(&Extent::default()))?
            } else {
                Outcome::Unsupported
            };
            Ok(Cell {
                toolkit: fast.toolkit.version,
                build: Some(fast.toolkit.build),
                arch,
                debug,
                outcome,
                failure: None,
                ptx_version: None,
            })
        })
    }
}

/// As in `a, b and c`.
fn listed(names: &[String]) -> String {
    match names {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => names.concat(),
    }
}
