//! Decides what the next batch is.

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use clap::ValueEnum;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::job::Seed;
use super::{Aim, Batch, Settings};
use crate::generate::{CorpusFile, Options, RuleKey, Target, seeded_bytes};
use crate::nvcc::nvrtc;
use crate::toolkit::{Arch, BuildId, Toolkit};

const PARENTS_PER_BATCH: usize = 8;
/// A new finding's derivation goes into this many batches, each with another architecture and other flags.
const NEIGHBOUR_BATCHES: u32 = 4;

pub(super) struct Planner {
    venues: Vec<Venue>,
    corpus: Vec<CorpusFile>,
    neighbours: Vec<(Seed, u32)>,
}

/// A toolkit, with what can be tried on it.
struct Venue {
    build: BuildId,
    architectures: Vec<Arch>,
    aims: Vec<Aim>,
}

impl Aim {
    /// Its target, its share of the batches, and the programs of one batch: a few seconds' worth.
    fn plan(self, has_gpu: bool) -> (Target, usize, u64) {
        match self {
            Self::Cuda => (Target::Cuda, 30, 200),
            Self::Corpus => (Target::Cuda, 3, 60),
            Self::Link => (Target::Linked, 3, 20),
            Self::Ptx => (Target::Ptx, 10, 300),
            Self::Nvrtc => (Target::Nvrtc, 2, 80),
            Self::WrongCode => (Target::DefinedOnGpu, if has_gpu { 12 } else { 3 }, 30),
        }
    }
}

impl Planner {
    pub fn new(settings: &Settings, toolkits: &[Toolkit], corpus: Vec<CorpusFile>) -> Result<Self> {
        let venue = |toolkit: &Toolkit| {
            let listed = toolkit.targets()?;
            let architectures = listed
                .iter()
                .copied()
                .filter(|arch| settings.architectures.is_empty() || settings.architectures.contains(arch))
                .collect_vec();
            ensure!(
                !architectures.is_empty(),
                "CUDA {} has none of the architectures asked for; it has {}",
                toolkit.version,
                listed.iter().join(", ")
            );
            let is_possible = |aim: &Aim| match aim {
                Aim::Corpus => !corpus.is_empty(),
                Aim::Nvrtc => nvrtc::library(toolkit).is_some(),
                _ => true,
            };
            let aims = if settings.aims.is_empty() { Aim::value_variants() } else { &settings.aims }
                .iter()
                .copied()
                .filter(is_possible)
                .collect_vec();
            ensure!(
                !aims.is_empty(),
                "nothing is left to aim at with CUDA {}: there is no corpus, or no NVRTC",
                toolkit.version
            );
            Ok(Venue { build: toolkit.build, architectures, aims })
        };
        let venues: Vec<Venue> = toolkits.iter().map(venue).try_collect()?;
        if let Some(missing) =
            settings.architectures.iter().find(|arch| !venues.iter().any(|venue| venue.architectures.contains(arch)))
        {
            anyhow::bail!("no toolkit of the campaign knows {missing}");
        }
        Ok(Self { venues, corpus, neighbours: Vec::new() })
    }

    pub fn visit_neighbours(&mut self, seed: Seed) {
        self.neighbours.push((seed, NEIGHBOUR_BATCHES));
    }

    /// `None` if the campaign has none of these toolkits.
    pub fn plan(
        &mut self,
        settings: &Settings,
        [seed, index]: [u64; 2],
        toolkits: &[BuildId],
        has_gpu: bool,
        damping: FxHashMap<RuleKey, f32>,
    ) -> Option<Batch> {
        let bytes = seeded_bytes(seed, index);
        let mut bytes = Unstructured::new(&bytes);
        let venues = self.venues.iter().filter(|venue| toolkits.contains(&venue.build)).collect_vec();
        let venue = *bytes.choose(&venues).ok()?;
        let aims = venue.aims.iter().flat_map(|aim| std::iter::repeat_n(*aim, aim.plan(has_gpu).1));
        let aim = *bytes.choose(&aims.collect_vec()).ok()?;
        let (target, _, programs) = aim.plan(has_gpu);
        let mut parents = Vec::new();
        let fitting = self.neighbours.iter_mut().filter(|(seed, _)| seed.target == target && aim != Aim::Corpus);
        for (seed, batches_left) in fitting.take(PARENTS_PER_BATCH) {
            *batches_left -= 1;
            parents.push(seed.derivation.clone());
        }
        self.neighbours.retain(|(_, batches_left)| *batches_left > 0);
        Some(Batch {
            seed,
            index,
            programs,
            toolkit: venue.build,
            target,
            arch: *bytes.choose(&venue.architectures).ok()?,
            extra_flags: settings.flags.clone(),
            options: Options { swarm: settings.swarm, invalid: true, damping },
            parents,
            corpus_file: bytes.choose(&self.corpus).ok().filter(|_| aim == Aim::Corpus).cloned(),
            known: Default::default(),
        })
    }
}
