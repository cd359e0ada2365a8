//! Runs a kernel: on a GPU, or as PTX on the CPU.

pub mod evaluator;
pub mod gpu;
mod kernel;

use serde::{Deserialize, Serialize};

pub(crate) use kernel::pattern;
pub use kernel::{Expectation, Kernel, WRONG_VALUE, host_program, joined, kernel_names};

/// A checked program is `KERNEL(inputs, outputs)`, run as one block.
pub const KERNEL: &str = "checked";
pub const MOST_THREADS: usize = 64;
pub const MOST_INPUTS: usize = 72;
/// The outputs are so many words, and start as zeros.
pub const OUTPUTS: usize = 8 * MOST_THREADS;

/// The outputs without the zeros at their end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs(Vec<u64>);

impl Outputs {
    pub fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }

    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        (0..OUTPUTS).find(|index| self.word(*index) != other.word(*index))
    }
}

impl FromIterator<u64> for Outputs {
    fn from_iter<I: IntoIterator<Item = u64>>(words: I) -> Self {
        let mut words: Vec<u64> = words.into_iter().collect();
        words.truncate(words.iter().rposition(|word| *word != 0).map_or(0, |last| last + 1));
        Self(words)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub threads: usize,
    pub inputs: Vec<u64>,
}

impl Default for Launch {
    /// Thread `t` reads from position `t` on. Values at the edges of each width alternate with random ones.
    fn default() -> Self {
        let edges = [7u32, 8, 15, 16, 31, 32, 63]
            .into_iter()
            .flat_map(|bit| [1u64 << bit, (1 << bit) - 1, (1u64 << bit).wrapping_neg()]);
        let edges = [0, 1, u64::MAX].into_iter().chain(edges).flat_map(|edge| [Some(edge), None, None]);
        let inputs =
            edges.enumerate().map(|(at, edge)| edge.unwrap_or_else(|| xxhash_rust::xxh3::xxh3_64(&[at as u8])));
        Self { threads: MOST_THREADS, inputs: inputs.collect() }
    }
}
