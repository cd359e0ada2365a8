//! Numbered programs of valid rules, the same for one seed wherever they are made.

use anyhow::Result;
use arbitrary::Unstructured;

use super::{Generator, Grammar, Options, Program, Setup, Target, seeded_bytes};
use crate::toolkit::{Arch, Version};

pub struct Sampler<'a> {
    pub grammar: &'a Grammar,
    pub target: Target,
    pub toolkit: Version,
    pub architectures: Vec<Arch>,
    pub ptx_version: String,
    pub seed: u64,
}

impl Sampler<'_> {
    /// This many programs in a row share their flags, so that they can share a prelude.
    pub const RUN: u64 = 50;

    pub fn program(&self, index: u64) -> Result<(Setup, Program)> {
        let setup = self.setup(index / Self::RUN)?;
        let program = self.program_in(&setup, index)?;
        Ok((setup, program))
    }

    pub fn setup(&self, run: u64) -> Result<Setup> {
        let bytes = seeded_bytes(!self.seed, run);
        let mut bytes = Unstructured::new(&bytes);
        let arch = *bytes.choose(&self.architectures)?;
        Ok(Setup {
            ptx_version: self.ptx_version.clone(),
            ..Setup::choose(self.grammar, self.target, self.toolkit, arch, &mut bytes)?
        })
    }

    pub fn program_in(&self, setup: &Setup, index: u64) -> Result<Program> {
        const ATTEMPTS: u64 = 16;
        let generator = Generator::new(self.grammar, setup, &Options::default());
        let attempt =
            |number: u64| generator.generate(&mut Unstructured::new(&seeded_bytes(self.seed, index ^ number << 56)));
        // Some bytes lead past the limits of depth and size.
        (1..ATTEMPTS).fold(attempt(0), |program, number| program.or_else(|_| attempt(number)))
    }
}
