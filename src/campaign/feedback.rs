//! What a compile shows of the compiler's inner paths, with no instrumenting of it. libFuzzer takes it for coverage.

use std::hash::{BuildHasher, Hash};

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::verdict::{Compiled, diagnostics};

/// Hashes of its diagnostics, its PTX opcodes and their pairs, the size of its machine code, and its time.
pub fn features(compiled: &Compiled) -> Vec<u32> {
    let mut features = diagnostics(&compiled.output)
        .iter()
        .filter_map(|found| found.number)
        .map(|number| hash(("diagnostic", number)))
        .collect_vec();
    let instructions = compiled.ptx.iter().flat_map(|ptx| ptx.split([';', '\n', '{', '}']));
    let opcodes = instructions.filter_map(|text| text.split_whitespace().find(|word| !word.starts_with('@')));
    let opcodes = opcodes
        .filter(|word| word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.contains([',', '_', '(']))
        .collect_vec();
    features.extend(opcodes.iter().map(hash));
    features.extend(
        opcodes.iter().filter_map(|opcode| opcode.split('.').next()).tuple_windows().map(|pair: (_, _)| hash(pair)),
    );
    // Under -v, ptxas gives its registers, stack and spills.
    let statistics = compiled
        .output
        .lines()
        .filter(|line| line.contains(" registers") || line.contains(" spill "))
        .flat_map(|line| line.split(' ').tuple_windows());
    features.extend(
        statistics.filter_map(|(number, what)| Some(hash((what, number.parse::<u64>().ok()?.checked_ilog2())))),
    );
    features.extend(compiled.cubin.as_ref().map(|cubin| hash(("size", cubin.len().checked_ilog2()))));
    features.push(hash(("time", (compiled.cpu.as_millis() / 100).checked_ilog2())));
    features
}

fn hash(value: impl Hash) -> u32 {
    (FxBuildHasher.hash_one(value) >> 20) as u32
}
