//! From a mismatch to a report: repeated, reduced on its derivation, and cleared by the sanitizers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use arbitrary::Unstructured;
use itertools::Itertools;

use super::{Build, Builder, Builds, Mismatch, RealBuilder, host_values};
use crate::execute::gpu::Device;
use crate::generate::{Class, Derivation, Generator, Program, WRONG_VALUE, stand_alone};
use crate::minimize::{Answer, NotInteresting, Observer, Oracle, Reducer, tokens_of};
use crate::nvcc::{Arguments, Case, Recipe};
use crate::process::{Process, Workspace};
use crate::syntax::{Language, Source, lex_cpp, print};
use crate::triage::{Analysis, Confirmed, Lab, Outcome, Trial, Validity};
use crate::verdict::{Compiled, Failure, Kind};

const SANITIZERS: [&str; 3] = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-O1"];

pub enum Comparison {
    Agree,
    Differ(Mismatch),
    NotBuilt(Box<(Case, Compiled)>),
}

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub builds: Builds<'a>,
    pub device: &'a dyn Device,
    /// Builds the cubins once more before a mismatch is reported.
    pub confirming_builder: &'a dyn Builder,
}

impl<'a> Checker<'a> {
    pub fn new(lab: Lab<'a>, device: &'a dyn Device) -> Self {
        Self { builds: Builds::new(lab, device.arch()), device, confirming_builder: &RealBuilder }
    }

    pub fn compare(&self, program: &Program) -> Result<Comparison> {
        let built = match self.builds.build(program)? {
            Ok(built) => built,
            Err(failed) => return Ok(Comparison::NotBuilt(failed)),
        };
        let mismatch = match built.run(self.device)? {
            // Where some build on the device sides with the host, the host needs no second opinion.
            Some(mismatch) if mismatch.agreeing == [Build::Host] => {
                self.builds.with_host_checked(program, built)?.run(self.device)?
            }
            mismatch => mismatch,
        };
        Ok(mismatch.map_or(Comparison::Agree, Comparison::Differ))
    }

    fn differs_alike(&self, program: &Program, like: &Mismatch) -> Result<Option<Mismatch>> {
        let Comparison::Differ(mismatch) = self.compare(program)? else { return Ok(None) };
        Ok(Some(mismatch).filter(|mismatch| mismatch.stage == like.stage))
    }

    /// The report on a mismatch; `None` unless it repeats, and the program is clean under the sanitizers.
    pub fn investigate(
        &self,
        generator: &Generator,
        program: &Program,
        mismatch: &Mismatch,
    ) -> Result<Option<Analysis>> {
        let started = Instant::now();
        let oracle = GuideOracle {
            checker: self,
            generator,
            original: &program.derivation,
            mismatch,
            best_tokens: AtomicUsize::new(usize::MAX),
        };
        let guide = [Source::new(GUIDE, serde_json::to_string(&program.derivation.root)?)];
        oracle.improved(&guide);
        let mut reducer = Reducer::new(tokens_of(&guide), &oracle, &oracle, self.builds.lab.jobs)?;
        match reducer.run() {
            Err(error) if error.is::<NotInteresting>() => {
                return dismiss(program, "it did not repeat, so a rule may have a race");
            }
            ended => ended?,
        }
        let Some(reduced) = oracle.program(&reducer.sources()) else { bail!("the reduced derivation does not replay") };
        let confirmed = Checker { builds: Builds { builder: self.confirming_builder, ..self.builds }, ..*self }
            .differs_alike(&reduced, mismatch)?;
        let Some(mismatch) = confirmed else { return dismiss(&reduced, "the real nvcc does not show it") };
        if !self.is_clean(&reduced, &mismatch.expected)? {
            return dismiss(&reduced, "the sanitizers do not vouch for the program, so a rule may not be defined");
        }
        let mut analysis = self.describe(generator, &reduced, &mismatch)?;
        (analysis.original_tokens, analysis.oracle_calls, analysis.seconds) =
            (program.case.tokens(), reducer.oracle_calls(), started.elapsed().as_secs_f64());
        Ok(Some(analysis))
    }

    fn is_clean(&self, program: &Program, expected: &[u64]) -> Result<bool> {
        if program.class == Class::Defined
            && host_values(self.builds.lab, program, &SANITIZERS)?.as_deref() != Some(expected)
        {
            return Ok(false);
        }
        let beside_nvcc = self.builds.lab.fast.toolkit.nvcc.with_file_name("compute-sanitizer");
        let Ok(sanitizer) = which::which(beside_nvcc).or_else(|_| which::which("compute-sanitizer")) else {
            return Ok(true);
        };
        let workspace = Workspace::new()?;
        workspace.write("app.cu", stand_alone(&program.case.sources[0].text, None)?)?;
        let build = [
            &self.builds.lab.fast.toolkit.nvcc.to_string_lossy(),
            "-G",
            "-std=c++20",
            &self.device.arch().option(),
            "app.cu",
            "-o",
            "app",
        ]
        .map(String::from);
        self.builds.lab.runner.run(&Process::new(build, workspace.path()))?;
        for tool in ["memcheck", "racecheck", "initcheck", "synccheck"] {
            let command =
                [&sanitizer.to_string_lossy(), "--tool", tool, "--error-exitcode", "99", "./app"].map(String::from);
            let outcome = self.builds.lab.runner.run_untraced(&Process::new(command, workspace.path()))?;
            // It also fails where it cannot use the GPU, which says nothing of the program.
            if outcome.status == 99 && !outcome.output.contains("no GPU") {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn describe(&self, generator: &Generator, program: &Program, mismatch: &Mismatch) -> Result<Analysis> {
        let kernel = print(&lex_cpp(&program.case.sources[0].text), Language::Cpp);
        let options = mismatch.suspect.case(&program.case).recipe.steps[0]
            .without(|argument| argument.is_mode() || argument.is_input());
        let step = Arguments::parse(options.words().into_iter().chain(["repro.cu", "-o", "app"].map(String::from)));
        let recipe = Recipe { run: Some(vec!["./app".into()]), ..Recipe::of(step) };
        let case =
            Case { sources: vec![Source::new("repro.cu", stand_alone(&kernel, Some(&mismatch.expected))?)], recipe };
        // The rules that are left are the reduced form.
        let rules = program.derivation.rules().into_iter().filter_map(|key| generator.grammar.rule(key));
        let form = rules
            .filter(|rule| rule.name.starts_with("expr.") || rule.name.starts_with("stmt."))
            .map(|rule| rule.name.clone())
            .sorted()
            .join(", ");
        let failure = Failure::new(mismatch.stage, Kind::WrongCode, format!("wrong code for {form}"), Vec::new());
        let failure =
            Failure { marker: Some(WRONG_VALUE.into()), arch: Some(self.device.arch()), status: 1, ..failure };
        let confirmed = Confirmed::of(Compiled::default().with_failure(failure), self.builds.lab.runner.limits)
            .context("a failure")?;
        let trials = mismatch
            .agreeing
            .iter()
            .map(|build| Trial { change: build.describe(self.builds.lab), outcome: Outcome::Pass })
            .collect();
        Ok(Analysis { is_minimized: true, trials, ..self.builds.lab.describe(case, &confirmed, Validity::Valid)? })
    }
}

fn dismiss(program: &Program, reason: &str) -> Result<Option<Analysis>> {
    let options = program.case.recipe.steps[0].words().join(" ");
    tracing::warn!("a mismatch is not reported: {reason}\n// nvcc {options}\n{}", program.case.sources[0].text);
    Ok(None)
}

const GUIDE: &str = "guide.derivation";

/// Reads a candidate as a guide for the generator, so every program tested is one of the grammar's, and defined.
struct GuideOracle<'a, 'g> {
    checker: &'a Checker<'a>,
    generator: &'a Generator<'g>,
    original: &'a Derivation,
    mismatch: &'a Mismatch,
    /// Of the program that the reducer has come to. A smaller guide can give a larger program.
    best_tokens: AtomicUsize,
}

impl GuideOracle<'_, '_> {
    fn program(&self, sources: &[Source]) -> Option<Program> {
        let mut guide = self.original.clone();
        guide.root = serde_json::from_str(&sources[0].text).ok()?;
        self.generator.replay(&guide, &mut Unstructured::new(&[])).ok()
    }
}

impl Oracle for GuideOracle<'_, '_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let Some(program) =
            self.program(sources).filter(|program| program.case.tokens() <= self.best_tokens.load(Ordering::Relaxed))
        else {
            return Ok(Answer::Rejected);
        };
        let differs = self.checker.differs_alike(&program, self.mismatch)?.is_some();
        Ok(if differs { Answer::Interesting } else { Answer::Boring })
    }
}

impl Observer for GuideOracle<'_, '_> {
    fn improved(&self, sources: &[Source]) {
        if let Some(program) = self.program(sources) {
            self.best_tokens.store(program.case.tokens(), Ordering::Relaxed);
        }
    }
}
