//! Compares what a defined program computes under several builds, and shrinks a mismatch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, bail};
use arbitrary::Unstructured;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Analysis, Confirmed, Lab, Outcome, Trial, Validity};
use crate::compile::gpu::{Device, Values};
use crate::compile::{
    Arguments, Case, Compiled, Extent, Failure, FastPath, Kind, Process, Recipe, Stage, Verdict, Workspace, run_on_host,
};
use crate::generate::{Class, Derivation, Generator, Program, WRONG_VALUE, stand_alone};
use crate::minimize::{Answer, Oracle, Reducer, Silent, tokens_of};
use crate::syntax::{Language, Source, lex_cpp, print};

const SANITIZERS: [&str; 3] = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-O1"];

/// A way to get a program's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Build {
    /// With the program's own flags. This is the one on trial.
    Optimized,
    /// The same PTX, hardly optimized by ptxas.
    PlainPtxas,
    /// `-G`, which leaves out cicc's optimizer too.
    Debug,
    /// Optimized by the matrix's toolkit at this position.
    OtherToolkit(usize),
    Host,
}

impl Build {
    pub fn case(self, case: &Case) -> Case {
        let plain = |step: &Arguments| {
            step.without(|argument| {
                argument.name.starts_with("-X") || ["-dopt", "-lineinfo"].contains(&argument.name.as_str())
            })
        };
        case.map_arguments(|step| match self {
            Self::PlainPtxas => step.without_options(&["-Xptxas"]).with(["-Xptxas", "-O0"]),
            Self::Debug => plain(step).with(["-G"]),
            _ => step.clone(),
        })
    }

    fn describe(self, lab: Lab) -> String {
        match self {
            Self::Optimized => "as it stands".into(),
            Self::PlainPtxas => "with -Xptxas -O0".into(),
            Self::Debug => "with -G".into(),
            Self::OtherToolkit(index) => format!("with CUDA {}", lab.matrix[index].toolkit.version),
            Self::Host => "as plain C++ on the host".into(),
        }
    }
}

/// Makes the cubin of a build.
pub trait Builder: Sync {
    fn build(&self, lab: Lab, fast: &FastPath, _build: Build, case: &Case) -> Result<Compiled> {
        fast.compile(lab.runner, case, &Extent::default())
    }
}

pub struct FastBuilder;

impl Builder for FastBuilder {}

struct RealBuilder;

impl Builder for RealBuilder {
    fn build(&self, lab: Lab, fast: &FastPath, _build: Build, case: &Case) -> Result<Compiled> {
        fast.driver(lab.runner).compile(case)
    }
}

pub enum Comparison {
    Agree,
    Differ(Mismatch),
    NotBuilt(Case, Compiled),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The build that is wrong, and the stage to blame for it.
    pub suspect: Build,
    pub stage: Stage,
    pub expected: Vec<u64>,
    pub agreeing: Vec<Build>,
}

impl Mismatch {
    /// The host is believed where it has a say; else the majority, and in a tie the least optimized build.
    pub fn among(results: &[(Build, Values)]) -> Option<Self> {
        let of = |wanted: Build| results.iter().find(|(build, _)| *build == wanted).map(|(_, values)| values);

        // The optimized and the plain assembly share their PTX, so together they are one witness against -G.
        let is_witness = |(build, values): &&(Build, Values)| {
            values.is_ok() && (*build != Build::PlainPtxas || of(Build::Optimized) != Some(values))
        };
        let witnesses = results.iter().filter(is_witness).cloned().collect_vec();
        let votes = |(build, values): &&(Build, Values)| {
            (
                *build == Build::Host,
                witnesses.iter().filter(|(_, other)| other == values).count(),
                *build == Build::Debug,
            )
        };
        let expected = witnesses.iter().max_by_key(votes)?.1.clone();
        let (agreeing, wrong): (Vec<_>, Vec<_>) = results.iter().partition(|(_, values)| *values == expected);
        // Another toolkit's mistake is found by its own batches.
        let suspect = wrong.iter().map(|(build, _)| *build).find(|build| !matches!(build, Build::OtherToolkit(_)))?;
        let stage = if of(Build::Optimized) == of(Build::PlainPtxas) { Stage::Cicc } else { Stage::Ptxas };
        Some(Self {
            suspect,
            stage,
            expected: expected.ok()?,
            agreeing: agreeing.into_iter().map(|(build, _)| *build).collect(),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub lab: Lab<'a>,
    pub device: &'a dyn Device,
    pub builder: &'a dyn Builder,
    /// Builds the cubins once more before a mismatch is reported.
    pub confirming_builder: &'a dyn Builder,
}

impl<'a> Checker<'a> {
    pub fn new(lab: Lab<'a>, device: &'a dyn Device) -> Self {
        Self { lab, device, builder: &FastBuilder, confirming_builder: &RealBuilder }
    }

    fn device_builds(&self) -> Vec<(Build, &'a FastPath)> {
        let is_other = |(_, fast): &(usize, &std::sync::Arc<FastPath>)| {
            fast.toolkit != self.lab.fast.toolkit && fast.toolkit.supports(self.device.arch())
        };
        let others = self
            .lab
            .matrix
            .iter()
            .enumerate()
            .filter(is_other)
            .map(|(index, fast)| (Build::OtherToolkit(index), &**fast));
        [Build::Optimized, Build::PlainPtxas, Build::Debug]
            .into_iter()
            .map(|build| (build, self.lab.fast))
            .chain(others)
            .collect()
    }

    /// The number of cubins that one comparison takes.
    pub fn builds(&self) -> usize {
        self.device_builds().len()
    }

    pub fn compare(&self, program: &Program) -> Result<Comparison> {
        let mut results = Vec::new();
        for (build, fast) in self.device_builds() {
            let case = build.case(&program.case);
            let compiled = self.builder.build(self.lab, fast, build, &case)?;
            match compiled.cubin.as_ref().filter(|_| compiled.verdict == Verdict::Pass) {
                Some(cubin) => results.push((build, self.device.run(cubin)?)),
                None if matches!(build, Build::OtherToolkit(_)) => {}
                None => return Ok(Comparison::NotBuilt(case, compiled)),
            }
        }
        if program.class == Class::Defined {
            results.extend(host_values(self.lab, program, &[])?.map(|values| (Build::Host, Ok(values))));
        }
        Ok(Mismatch::among(&results).map_or(Comparison::Agree, Comparison::Differ))
    }

    fn differs_alike(&self, program: &Program, like: &Mismatch) -> Result<Option<Mismatch>> {
        let Comparison::Differ(mismatch) = self.compare(program)? else { return Ok(None) };
        Ok(Some(mismatch).filter(|mismatch| (mismatch.suspect, mismatch.stage) == (like.suspect, like.stage)))
    }

    /// The report on a mismatch; `None` unless it repeats, and the program is clean under the sanitizers.
    pub fn investigate(
        &self,
        generator: &Generator,
        program: &Program,
        mismatch: &Mismatch,
    ) -> Result<Option<Analysis>> {
        if self.differs_alike(program, mismatch)?.as_ref() != Some(mismatch) {
            tracing::warn!(
                "a mismatch did not repeat, so a rule of this program may have a race:\n{}",
                program.case.sources[0].text
            );
            return Ok(None);
        }
        let started = Instant::now();
        let oracle = GuideOracle {
            checker: self,
            generator,
            original: &program.derivation,
            mismatch,
            least_tokens: AtomicUsize::new(usize::MAX),
        };
        let guide = Source::new(GUIDE, serde_json::to_string(&program.derivation.root)?);
        let mut reducer = Reducer::new(tokens_of(&[guide]), &oracle, &Silent, self.lab.jobs)?;
        reducer.run()?;
        let Some(reduced) = oracle.program(&reducer.sources()) else { bail!("the reduced derivation does not replay") };
        let confirmed = Checker { builder: self.confirming_builder, ..*self }.differs_alike(&reduced, mismatch)?;
        let Some(mismatch) = confirmed else { return Ok(None) };
        if !self.is_clean(&reduced)? {
            tracing::warn!(
                "a rule of this program is not defined, as a sanitizer shows:\n{}",
                reduced.case.sources[0].text
            );
            return Ok(None);
        }
        let mut analysis = self.describe(generator, &reduced, &mismatch)?;
        (analysis.original_tokens, analysis.oracle_calls, analysis.seconds) =
            (program.case.tokens(), reducer.oracle_calls(), started.elapsed().as_secs_f64());
        Ok(Some(analysis))
    }

    fn is_clean(&self, program: &Program) -> Result<bool> {
        if program.class == Class::Defined && host_values(self.lab, program, &SANITIZERS)?.is_none() {
            return Ok(false);
        }
        let beside_nvcc = self.lab.fast.toolkit.nvcc.with_file_name("compute-sanitizer");
        let Ok(sanitizer) = which::which(beside_nvcc).or_else(|_| which::which("compute-sanitizer")) else {
            return Ok(true);
        };
        let workspace = Workspace::new()?;
        workspace.write("app.cu", stand_alone(&program.case.sources[0].text, None)?)?;
        let build = [
            &self.lab.fast.toolkit.nvcc.to_string_lossy(),
            "-G",
            "-std=c++20",
            &self.device.arch().option(),
            "app.cu",
            "-o",
            "app",
        ]
        .map(String::from);
        self.lab.runner.run(&Process::new(build, workspace.path()))?;
        for tool in ["memcheck", "racecheck", "initcheck", "synccheck"] {
            let command =
                [&sanitizer.to_string_lossy(), "--tool", tool, "--error-exitcode", "99", "./app"].map(String::from);
            let outcome = self.lab.runner.run_untraced(&Process::new(command, workspace.path()))?;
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
        let confirmed =
            Confirmed { failure, compiled: Compiled::default(), limits: self.lab.runner.limits, attempts: 1 };
        let trials = mismatch
            .agreeing
            .iter()
            .map(|build| Trial { change: build.describe(self.lab), outcome: Outcome::Pass })
            .collect();
        Ok(Analysis { is_minimized: true, trials, ..self.lab.describe(case, &confirmed, Validity::Valid)? })
    }
}

/// `None` if the program does not build or run cleanly as plain C++.
pub fn host_values(lab: Lab, program: &Program, options: &[&str]) -> Result<Option<Vec<u64>>> {
    let compiler = lab.fast.host_compiler(lab.runner)?;
    let output = run_on_host(lab.runner, &compiler, &stand_alone(&program.case.sources[0].text, None)?, options)?;
    Ok(output.ok().and_then(|output| output.lines().map(|line| u64::from_str_radix(line, 16).ok()).collect()))
}

const GUIDE: &str = "guide.derivation";

/// Reads a candidate as a guide for the generator, so every program tested is one of the grammar's, and defined.
struct GuideOracle<'a> {
    checker: &'a Checker<'a>,
    generator: &'a Generator<'a>,
    original: &'a Derivation,
    mismatch: &'a Mismatch,
    least_tokens: AtomicUsize,
}

impl GuideOracle<'_> {
    fn program(&self, sources: &[Source]) -> Option<Program> {
        let mut guide = self.original.clone();
        guide.root = serde_json::from_str(&sources[0].text).ok()?;
        self.generator.replay(&guide, &mut Unstructured::new(&[])).ok()
    }
}

impl Oracle for GuideOracle<'_> {
    fn test(&self, sources: &[Source]) -> Result<Answer> {
        let Some(program) =
            self.program(sources).filter(|program| program.case.tokens() <= self.least_tokens.load(Ordering::Relaxed))
        else {
            return Ok(Answer::Rejected);
        };
        if self.checker.differs_alike(&program, self.mismatch)?.is_none() {
            return Ok(Answer::Boring);
        }
        self.least_tokens.fetch_min(program.case.tokens(), Ordering::Relaxed);
        Ok(Answer::Interesting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blame(values: &[u64]) -> Option<(Build, Stage)> {
        let builds = [Build::Optimized, Build::PlainPtxas, Build::Debug, Build::Host];
        let results = builds.into_iter().zip(values).map(|(build, value)| (build, Ok(vec![*value]))).collect_vec();
        Mismatch::among(&results).map(|mismatch| (mismatch.suspect, mismatch.stage))
    }

    #[test]
    fn the_stage_whose_change_changes_the_value_is_blamed() {
        assert_eq!(blame(&[1, 1, 1, 1]), None);
        assert_eq!(blame(&[2, 1, 1]), Some((Build::Optimized, Stage::Ptxas)));
        assert_eq!(blame(&[2, 2, 1]), Some((Build::Optimized, Stage::Cicc)));
        assert_eq!(blame(&[1, 2, 1]), Some((Build::PlainPtxas, Stage::Ptxas)));
        assert_eq!(blame(&[1, 1, 2, 1]), Some((Build::Debug, Stage::Cicc)));
        assert_eq!(blame(&[2, 2, 2, 1]), Some((Build::Optimized, Stage::Cicc)));
    }
}
