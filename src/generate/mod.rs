//! Turns bytes into programs by a typed, scoped grammar, and mutates programs.
//!
//! The engine knows scopes, types and tags. Everything about CUDA is in `grammars/`.

mod candidates;
mod corpus;
mod derivation;
mod engine;
mod generator;
mod grammar;
mod parse;
mod rule;
mod sampler;
mod scope;
mod setup;
mod template;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

pub use corpus::{CorpusFile, load_corpus};
pub use derivation::{Derivation, Node};
pub use generator::{Generator, Options, Program};
pub use grammar::Grammar;
pub use rule::{Class, Rule, RuleKey};
pub use sampler::Sampler;
pub use setup::{Setup, Target};

/// Enough for any program; the generator takes the smallest choices once they run out.
const BYTES_PER_PROGRAM: usize = 4096;

/// The bytes that a seed and a position stand for, the same on every machine.
pub fn seeded_bytes(seed: u64, position: u64) -> Vec<u8> {
    let mut bytes = vec![0; BYTES_PER_PROGRAM];
    let mixed = xxhash_rust::xxh3::xxh3_64_with_seed(&position.to_le_bytes(), seed);
    Xoshiro256PlusPlus::seed_from_u64(mixed).fill_bytes(&mut bytes);
    bytes
}
