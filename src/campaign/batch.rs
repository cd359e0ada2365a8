//! Generates the programs of one batch, and compiles them.

use anyhow::Result;
use arbitrary::Unstructured;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::hits::Hits;
use super::job::Seed;
use super::{Batch, BatchResult, Worker, checked};
use crate::execute::gpu::Device;
use crate::generate::{Class, Generator, Program, RuleKey, Setup, Target, seeded_bytes};
use crate::nvcc::{Arguments, Case, Extent, FastPath};
use crate::process::{Interrupted, Runner, thread_cpu_time};
use crate::store::Totals;
use crate::syntax::Source;
use crate::triage::{Lab, Validity};
use crate::verdict::{Compiled, Stage, Verdict};

/// Of the limits: a program that passes this is a suspect, to be confirmed under the whole.
const SUSPECT_SHARE: f64 = 0.06;
/// A batch with this many slow programs has a slow setup, and ends.
const MOST_SLOW_PROGRAMS: usize = 2;
/// Of 100 programs, in a batch that has findings to vary.
const MUTANT_SHARE: u8 = 30;
/// Of 100 programs, by whether nvcc writes host code for them. The host compiler triples a program's cost.
const HOST_SHARE: [u8; 2] = [2, 40];
/// Likewise. cudafe++ adds a third, and of device code it reads only what cicc's front end reads too.
const CUDAFE_SHARE: [u8; 2] = [15, 100];

/// How far a generated program goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// As `nvcc -cubin`.
    Device,
    WithCudafe,
    /// As `nvcc -c`.
    WithHost,
}

impl Depth {
    /// For a `roll` below 100.
    pub fn of(program: &Program, roll: u8) -> Self {
        match usize::from(program.reaches_host) {
            kind if roll < HOST_SHARE[kind] => Self::WithHost,
            kind if roll < CUDAFE_SHARE[kind] => Self::WithCudafe,
            _ => Self::Device,
        }
    }
}

/// One generated program, compiled.
pub struct Trial {
    pub compiled: Compiled,
    pub validity: Validity,
}

/// Compiles a program of this setup as a campaign does.
pub fn trial(fast: &FastPath, runner: &Runner, setup: &Setup, program: &Program, depth: Depth) -> Result<Trial> {
    let last_stage = match setup.target {
        Target::Linked => Stage::Nvlink,
        _ if depth == Depth::WithHost => Stage::Host,
        _ => Stage::Ptxas,
    };
    let is_invalid = program.class == Class::Invalid;
    let extent = Extent {
        last_stage: Some(last_stage),
        device_only: depth == Depth::Device && setup.target != Target::Linked,
        error_limit: None,
        includes: Some(setup.include_lines()),
    };
    let compiled = fast.compile(&runner.with_limits(runner.limits.scaled(SUSPECT_SHARE)), &program.case, &extent)?;
    Ok(Trial { compiled, validity: if is_invalid { Validity::Invalid } else { Validity::Valid } })
}

pub(super) struct Run<'a> {
    pub worker: &'a Worker,
    pub lab: Lab<'a>,
    pub batch: &'a Batch,
    pub generator: Generator<'a>,
    pub hits: Hits<'a>,
    rules: FxHashMap<RuleKey, (u64, u64)>,
    pub totals: Totals,
    /// Programs with one right answer, until there are enough for a compile.
    pub unchecked: Vec<Program>,
}

impl Worker {
    /// A batch that is stopped gives what it has so far.
    pub(super) fn fuzz(&self, lab: Lab, batch: &Batch) -> Result<BatchResult> {
        let setup = self.setup(lab, batch)?;
        let generator = Generator::new(&self.grammar, &setup, &batch.options);
        let mut run = Run {
            worker: self,
            lab,
            batch,
            generator,
            hits: Hits::new(self, lab, &batch.known),
            rules: FxHashMap::default(),
            totals: Totals::default(),
            unchecked: Vec::new(),
        };
        let programs = checked::programs(batch, setup.target);
        for position in 1..=programs {
            let tried = run.try_program(&mut Unstructured::new(&seeded_bytes(batch_seed(batch), position)));
            match tried.and_then(|()| run.check_if_due(position == programs)) {
                Err(error) if error.is::<Interrupted>() => break,
                Err(error) if !run.hits.discoveries.is_empty() => {
                    tracing::warn!("a batch ends early, with what it has found: {error:#}");
                    break;
                }
                tried => tried?,
            }
            if run.hits.all.iter().filter(|hit| hit.is_slow).count() >= MOST_SLOW_PROGRAMS {
                break;
            }
        }
        Ok(BatchResult {
            rules: run.rules.into_iter().map(|(key, (uses, rejected))| (key, uses, rejected)).collect(),
            hits: run.hits.all,
            discoveries: run.hits.discoveries,
            totals: run.totals,
        })
    }

    fn setup(&self, lab: Lab, batch: &Batch) -> Result<Setup> {
        let (target, arch) = match (batch.target, self.device.as_deref()) {
            (Target::DefinedOnGpu, device) => (checked::target(batch, device), device.map_or(batch.arch, Device::arch)),
            (target, _) => (target, batch.arch),
        };
        let mut setup = Setup::choose(
            &self.grammar,
            target,
            batch.toolkit.version,
            arch,
            &mut Unstructured::new(&seeded_bytes(batch_seed(batch), 0)),
        )?;
        if let Some(file) = &batch.corpus_file {
            let own = |flag: &crate::nvcc::Argument| file.flags.has(&flag.name);
            setup.flags = [
                Arguments::parse(setup.flags).without(own).words(),
                file.flags.without(|flag| flag.is_target()).words(),
            ]
            .concat();
            setup.arch = file.flags.architectures().first().map_or(arch, |&least| least.max(arch));
            setup.headers.clear();
        }
        setup.flags.extend(batch.extra_flags.iter().cloned());
        if matches!(target, Target::Ptx | Target::DefinedPtx) {
            setup.ptx_version = lab.fast.ptx_version(lab.runner)?.to_string();
        }
        Ok(setup)
    }
}

fn batch_seed(batch: &Batch) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&batch.index.to_le_bytes(), batch.seed)
}

impl Run<'_> {
    fn try_program(&mut self, bytes: &mut Unstructured) -> Result<()> {
        let (setup, started) = (self.generator.setup, thread_cpu_time());
        if let Some(file) = &self.batch.corpus_file {
            let text = file.mutated(&self.generator, bytes);
            self.totals.generation_seconds += (thread_cpu_time() - started).as_secs_f64();
            let Ok(text) = text else { return Ok(()) };
            let case =
                Case::new(vec![Source::new("repro.cu", text)], ["-c".to_owned()].into_iter().chain(setup.options()));
            let runner = self.lab.runner.with_limits(self.lab.runner.limits.scaled(4.0 * SUSPECT_SHARE));
            let compiled = self.lab.fast.compile(
                &runner,
                &case,
                &Extent { last_stage: Some(Stage::Ptxas), ..Extent::default() },
            )?;
            return self.count(&case, &Trial { compiled, validity: Validity::Unknown }, None);
        }
        let roll = bytes.int_in_range(0..=99)?;
        let program = match self.batch.parents.is_empty() || bytes.int_in_range(0..=99)? >= MUTANT_SHARE {
            true => self.generator.generate(bytes),
            false => {
                let (parent, donor) = (bytes.choose(&self.batch.parents)?, bytes.choose(&self.batch.parents)?);
                self.generator.replay(&parent.mutated(donor, self.generator.grammar, bytes)?, bytes)
            }
        };
        self.totals.generation_seconds += (thread_cpu_time() - started).as_secs_f64();
        let Ok(program) = program else { return Ok(()) };
        if self.batch.target == Target::DefinedOnGpu {
            self.unchecked.push(program);
            return Ok(());
        }
        let trial = trial(self.lab.fast, self.lab.runner, setup, &program, Depth::of(&program, roll))?;
        self.count(&program.case, &trial, Some(&program))
    }

    pub(super) fn count(&mut self, case: &Case, trial: &Trial, program: Option<&Program>) -> Result<()> {
        let (verdict, totals) = (&trial.compiled.verdict, &mut self.totals);
        let (is_rejected, is_valid) =
            (u64::from(*verdict == Verdict::Rejected), u64::from(trial.validity == Validity::Valid));
        totals.programs += 1;
        totals.compiles += 1;
        totals.accepted += u64::from(*verdict == Verdict::Pass);
        totals.rejected += is_rejected;
        totals.valid_programs += is_valid;
        totals.valid_rejected += is_valid * is_rejected;
        for key in program.iter().flat_map(|program| program.derivation.rules()) {
            let (uses, rejected) = self.rules.entry(key).or_default();
            (*uses, *rejected) = (*uses + 1, *rejected + is_valid * is_rejected);
        }
        if is_valid * is_rejected == 1 {
            tracing::debug!(
                "rejected:\n{}\n{}",
                trial.compiled.output,
                case.sources.iter().map(|source| &source.text).join("\n")
            );
        }
        let Verdict::Finding(failure) = verdict else { return Ok(()) };
        let seed = program.map(|program| Seed { target: self.batch.target, derivation: program.derivation.clone() });
        self.hits.count(case, trial, failure, seed)
    }
}
