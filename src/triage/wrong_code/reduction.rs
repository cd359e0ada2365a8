//! Shrinks a mismatch: its threads, its text, its inputs and its options.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::{Build, Checker, Mismatch, Test};
use crate::execute::evaluator::Module;
use crate::execute::{KERNEL, Kernel, Launch, pattern};
use crate::minimize::{Answer, Observer, Oracle, Progress, Reducer, tokens_of};
use crate::nvcc::Case;
use crate::process::Interrupted;
use crate::syntax::{Language, Source};
use crate::triage::{Analysis, Lab};
use crate::verdict::{Agreement, Failure, Stage};

const THREAD_COUNTS: [usize; 5] = [1, 2, 4, 8, 32];

/// Whether a kernel, compiled once, has the symptom under a launch.
type Probe<'a> = Box<dyn Fn(&Launch) -> Result<bool> + 'a>;

impl Checker<'_> {
    fn shows(&self, test: &Test, like: &Mismatch) -> Result<bool> {
        Ok(self.check(test)?.is_some_and(|found| found.is_like(like)))
    }

    /// It compares only the two readings that are cheapest to get. `None` if the kernel does not compile.
    pub(super) fn probe<'a>(&'a self, test: &'a Test, like: &'a Mismatch) -> Result<Option<Probe<'a>>> {
        let ptx_of = |build: Build| self.ptx(test.kernel.language, &test.kernel.text, &build.options(&test.options));
        let evaluator = |ptx: &str| {
            let module = Module::parse(ptx);
            move |launch: &Launch| module.as_ref().ok()?.run(KERNEL, launch, test.strictness()).ok()
        };
        let Some(ptx) = ptx_of(Build::Own)? else { return Ok(None) };
        let own = evaluator(&ptx);
        Ok(Some(match like.stage {
            Stage::Ptxas if like.is_evaluated => {
                let Some(cubin) = self.cubin(&ptx, &test.options)? else { return Ok(None) };
                Box::new(move |launch| {
                    let Some(expected) = own(launch) else { return Ok(false) };
                    Ok(self.run(&cubin, launch)?.outputs() != Some(&expected))
                })
            }
            Stage::Cicc if like.agreeing.contains(&Agreement::OtherPtx) => {
                let Some(other) = ptx_of(Build::OtherPtx)?.as_deref().map(evaluator) else { return Ok(None) };
                Box::new(move |launch| {
                    let actual = own(launch);
                    let is_comparable = actual.is_some() || !like.is_evaluated;
                    Ok(is_comparable && other(launch).is_some_and(|expected| actual != Some(expected)))
                })
            }
            _ => Box::new(move |launch| self.shows(&test.launched(launch.clone()), like)),
        }))
    }

    /// Reduces a finding's case for at most `time`, and reports on what that has reached.
    pub fn reduce(&self, case: &Case, failure: &Failure, time: Duration, observer: &dyn Observer) -> Result<Analysis> {
        let started = Instant::now();
        let runs_on_host = failure.miscompile.as_ref().is_some_and(|known| known.agreeing.contains(&Agreement::Host));
        let test = Test::of(case, runs_on_host).context("it was reduced when it was found, and cannot be again")?;
        let like = self.check(&test)?.filter(|found| found.stage == failure.stage);
        let like = like.context("its input no longer fails in that way, or needs a GPU to show it")?;
        let runner = self.lab.runner.with_stop(self.lab.runner.stop.within(Some(time)));
        let checker = Checker { lab: Lab { runner: &runner, ..self.lab }, ..*self };
        let search = Search { checker, like, best: Mutex::new(test), observer, tests: Mutex::new(0) };
        let is_minimized = match search.run() {
            Err(error) if error.is::<Interrupted>() && !self.lab.runner.stop.is_requested() => false,
            ended => ended.map(|()| true)?,
        };
        let (best, oracle_calls) = (search.best.into_inner(), search.tests.into_inner());
        let analysis = self.report(&best, failure, is_minimized)?;
        Ok(Analysis {
            original_tokens: case.tokens(),
            oracle_calls,
            seconds: started.elapsed().as_secs_f64(),
            ..analysis
        })
    }
}

struct Search<'a> {
    checker: Checker<'a>,
    like: Mismatch,
    best: Mutex<Test>,
    observer: &'a dyn Observer,
    tests: Mutex<u64>,
}

impl Search<'_> {
    fn best(&self) -> Test {
        self.best.lock().clone()
    }

    fn attempt(&self, test: Test) -> Result<()> {
        if self.checker.shows(&test, &self.like)? {
            *self.best.lock() = test;
        }
        Ok(())
    }

    fn run(&self) -> Result<()> {
        self.change_launch(fewer_threads)?;
        self.shrink_text()?;
        let before = self.best().kernel.launch;
        self.change_launch(fewer_threads)?;
        // With one value everywhere, the text can lose the indices of its inputs.
        self.change_launch(equal_inputs)?;
        self.drop_offsets()?;
        if self.best().kernel.launch != before {
            self.shrink_text()?;
        }
        self.change_launch(fewer_inputs)?;
        self.drop_options()
    }

    fn change_launch(&self, change: fn(Launch, &Probe) -> Result<Launch>) -> Result<()> {
        let best = self.best();
        let Some(probe) = self.checker.probe(&best, &self.like)? else { return Ok(()) };
        let launch = change(best.kernel.launch.clone(), &probe)?;
        if launch == best.kernel.launch { Ok(()) } else { self.attempt(best.launched(launch)) }
    }

    fn shrink_text(&self) -> Result<()> {
        let Kernel { language, text, .. } = self.best().kernel;
        let name = if language == Language::Ptx { "repro.ptx" } else { "repro.cu" };
        Reducer::new(tokens_of(&[Source::new(name, text)]), self, self, self.checker.lab.jobs)?.run()
    }

    fn with_text(&self, sources: &[Source]) -> Test {
        let mut test = self.best();
        test.kernel.text.clone_from(&sources[0].text);
        test
    }

    fn drop_offsets(&self) -> Result<()> {
        let mut test = self.best();
        let indexed = pattern!(r"(\w)\[\d+\]").replace_all(&test.kernel.text, "$1[0]");
        test.kernel.text = pattern!(r"(\[\w+)\+\d+\]").replace_all(&indexed, "$1]").into_owned();
        self.attempt(test)
    }

    fn drop_options(&self) -> Result<()> {
        let Test { kernel, options, .. } = self.best();
        // Without `-fmad=false` a compiler is free to compute another value.
        let ptx = self.checker.ptx(kernel.language, &kernel.text, &options)?.unwrap_or_default();
        let rounds = pattern!(r"\bmul\S*\.b?f(16|32|64)").is_match(&ptx);
        for option in options.0.iter().filter(|option| !(option.is_target() || rounds && option.name == "-fmad")) {
            let best = self.best();
            self.attempt(Test { options: best.options.without(|other| other == option), ..best })?;
        }
        Ok(())
    }
}

impl Oracle for Search<'_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let test = self.with_text(sources);
        if !test.kernel.is_well_formed() {
            return Ok(Answer::Boring);
        }
        *self.tests.lock() += 1;
        let Some(probe) = self.checker.probe(&test, &self.like)? else { return Ok(Answer::Rejected) };
        let shows = probe(&test.kernel.launch)? && self.checker.shows(&test, &self.like)?;
        Ok(if shows { Answer::Interesting } else { Answer::Boring })
    }
}

impl Observer for Search<'_> {
    fn tested(&self, progress: Progress) {
        self.observer.tested(progress);
    }

    fn improved(&self, sources: &[Source]) {
        let test = self.with_text(sources);
        *self.best.lock() = test;
    }
}

fn first_that_shows(launches: impl Iterator<Item = Launch>, probe: &Probe) -> Result<Option<Launch>> {
    for launch in launches {
        if probe(&launch)? {
            return Ok(Some(launch));
        }
    }
    Ok(None)
}

/// Each thread reads from its own position on, so the inputs move with the threads that are kept.
fn fewer_threads(launch: Launch, probe: &Probe) -> Result<Launch> {
    let Launch { threads: all, inputs } = &launch;
    let windows = THREAD_COUNTS.into_iter().filter(|threads| threads < all).flat_map(|threads| {
        let starts = (0..=all - threads).step_by(threads.div_ceil(2)).filter(|start| *start < inputs.len());
        starts.map(move |start| Launch { threads, inputs: inputs[start..].to_vec() })
    });
    Ok(first_that_shows(windows, probe)?.unwrap_or(launch))
}

fn equal_inputs(launch: Launch, probe: &Probe) -> Result<Launch> {
    const TRIED: usize = 8;
    let values = [0, 1].iter().chain(launch.inputs.iter().take(TRIED));
    let launches = values.map(|value| Launch { inputs: vec![*value; launch.inputs.len()], ..launch });
    Ok(first_that_shows(launches, probe)?.unwrap_or(launch))
}

/// As few as are read, and of those as many zeros and short numbers as can be.
fn fewer_inputs(launch: Launch, probe: &Probe) -> Result<Launch> {
    let shorter = (1..launch.inputs.len()).map(|count| Launch { inputs: launch.inputs[..count].to_vec(), ..launch });
    let mut launch = first_that_shows(shorter, probe)?.unwrap_or(launch);
    for at in (0..launch.inputs.len()).rev() {
        let cut = [0, 0x1, 0xff, 0xffff, 0xffff_ffff].into_iter().map(|mask| {
            let mut cut = launch.clone();
            cut.inputs[at] &= mask;
            cut
        });
        launch = first_that_shows(cut.take_while(|cut| *cut != launch), probe)?.unwrap_or(launch);
    }
    Ok(launch)
}
