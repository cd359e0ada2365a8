//! Generates the programs of one batch, and compiles them.

use anyhow::Result;
use arbitrary::Unstructured;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::hits::Hits;
use super::job::{Hit, Seed};
use super::{Batch, BatchResult, Worker};
use crate::execute::gpu::Device;
use crate::generate::{Class, Generator, Program, RuleKey, Setup, Target, seeded_bytes};
use crate::nvcc::{Arguments, Case, Extent, FastPath};
use crate::process::{Interrupted, Runner, thread_cpu_time};
use crate::store::Totals;
use crate::syntax::Source;
use crate::triage::wrong_code::{Checker, Comparison};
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

/// The newest that the toolkit takes, which is the one that it writes.
pub fn ptx_version(fast: &FastPath, runner: &Runner) -> Result<String> {
    Ok(fast.driver(runner).ptx_version()?.to_string())
}

struct Run<'a> {
    worker: &'a Worker,
    lab: Lab<'a>,
    batch: &'a Batch,
    generator: Generator<'a>,
    hits: Hits<'a>,
    rules: FxHashMap<RuleKey, (u64, u64)>,
    totals: Totals,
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
        };
        for position in 1..=batch.programs {
            match run.try_program(&mut Unstructured::new(&seeded_bytes(batch_seed(batch), position))) {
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
        let (target, arch) = match (batch.target, &self.device) {
            (Target::DefinedOnGpu, None) => (Target::Cuda, batch.arch),
            // Half keep to rules with a host meaning, so that the host can vouch for them.
            (Target::DefinedOnGpu, Some(device)) => {
                (if batch.index.is_multiple_of(2) { Target::Defined } else { batch.target }, device.arch())
            }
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
        if target == Target::Ptx {
            let known = self.memory.lock().ptx_versions.get(&batch.toolkit).cloned();
            setup.ptx_version = known.map_or_else(|| ptx_version(lab.fast, lab.runner), Ok)?;
            self.memory.lock().ptx_versions.insert(batch.toolkit, setup.ptx_version.clone());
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
        if let (Target::Defined | Target::DefinedOnGpu, Some(device)) = (setup.target, &self.worker.device) {
            return self.compare_values(&**device, &program);
        }
        let trial = trial(self.lab.fast, self.lab.runner, setup, &program, Depth::of(&program, roll))?;
        self.count(&program.case, &trial, Some(&program))
    }

    fn compare_values(&mut self, device: &dyn Device, program: &Program) -> Result<()> {
        let checker = Checker::new(self.lab, device);
        match checker.compare(program)? {
            Comparison::NotBuilt(failed) => {
                let (case, compiled) = *failed;
                return self.count(&case, &Trial { compiled, validity: Validity::Valid }, Some(program));
            }
            Comparison::Agree => {}
            Comparison::Differ(mismatch) => {
                tracing::info!("the {:?} build of a program computes other values; reducing it", mismatch.suspect);
                // It is no finding until it is reduced, so the end of the campaign's time must not cut that short.
                let runner = self.lab.runner.with_stop(self.lab.runner.stop.without_deadline());
                let patient = Checker::new(Lab { runner: &runner, ..self.lab }, device);
                if let Some(analysis) = patient.investigate(&self.generator, program, &mismatch)? {
                    let seed = Some(Seed { target: self.batch.target, derivation: program.derivation.clone() });
                    self.hits.all.push(Hit {
                        signature: Some(analysis.failure.id.clone()),
                        finding: None,
                        toolkit: self.batch.toolkit,
                        input: None,
                        seed,
                        is_slow: false,
                    });
                    self.hits.discoveries.push(analysis);
                }
            }
        }
        self.totals.ran_on_gpu += 1;
        self.totals.compiles += checker.builds.for_device().len() as u64 - 1;
        self.count(&program.case, &Trial { compiled: Compiled::default(), validity: Validity::Valid }, Some(program))
    }

    fn count(&mut self, case: &Case, trial: &Trial, program: Option<&Program>) -> Result<()> {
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
