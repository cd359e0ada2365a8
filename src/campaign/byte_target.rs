//! The generator and the compiler as one function of bytes, for libFuzzer and for its artifacts.

use anyhow::Result;
use arbitrary::Unstructured;

use super::{Depth, Trial, trial};
use crate::generate::{Generator, Grammar, Options, Program, Sampler, Setup, Target};
use crate::nvcc::FastPath;
use crate::process::Runner;
use crate::toolkit::{Arch, Toolkit};
use crate::triage::{Analysis, Lab};

/// The first byte picks one of this many setups. They are few, so that their preludes stay cached.
const SETUPS: u8 = 8;

pub struct ByteTarget {
    grammar: Grammar,
    fast: FastPath,
    architectures: Vec<Arch>,
    ptx_version: String,
}

impl ByteTarget {
    pub fn new(toolkit: Toolkit) -> Result<Self> {
        let (architectures, fast) = (toolkit.targets()?, FastPath::new(toolkit));
        Ok(Self {
            grammar: Grammar::load(&[])?,
            ptx_version: fast.ptx_version(&Runner::default())?.to_string(),
            fast,
            architectures,
        })
    }

    fn program(&self, bytes: &mut Unstructured) -> Result<(Setup, Program)> {
        let number = bytes.int_in_range(0..=SETUPS - 1)?;
        let target = if number % 4 == 3 { Target::Ptx } else { Target::Cuda };
        let (architectures, ptx_version) = (self.architectures.clone(), self.ptx_version.clone());
        let setup = Sampler {
            grammar: &self.grammar,
            target,
            toolkit: self.fast.toolkit.version,
            architectures,
            ptx_version,
            seed: 0,
        }
        .setup(number.into())?;
        let program =
            Generator::new(&self.grammar, &setup, &Options { invalid: true, ..Options::default() }).generate(bytes)?;
        Ok((setup, program))
    }

    /// `None` for bytes that give no program.
    pub fn compile(&self, bytes: &mut Unstructured) -> Result<Option<(Program, Trial)>> {
        let Ok((setup, program)) = self.program(bytes) else { return Ok(None) };
        let trial = trial(
            &self.fast,
            &Runner::default(),
            &setup,
            &program,
            if program.reaches_host { Depth::WithHost } else { Depth::WithCudafe },
        )?;
        Ok(Some((program, trial)))
    }

    /// The failure that these bytes lead to, if the real nvcc shows it.
    pub fn confirm(&self, bytes: &mut Unstructured) -> Result<Option<Analysis>> {
        let Some((program, trial)) = self.compile(bytes)? else { return Ok(None) };
        let lab = Lab { fast: &self.fast, matrix: &[], references: &[], runner: &Runner::default(), jobs: 1 };
        lab.confirm(&program.case)?.map(|confirmed| lab.describe(program.case, &confirmed, trial.validity)).transpose()
    }
}
