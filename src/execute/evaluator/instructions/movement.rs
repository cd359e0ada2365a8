//! Moves between registers, and conversions of addresses.

use super::Spread::{Bitwise, Everywhere};
use super::{Opcode, Operation, compute};
use crate::execute::evaluator::memory::Space;
use crate::execute::evaluator::value::mask;

pub fn decode(opcode: &mut Opcode, sources: usize, destinations: usize) -> Option<Operation> {
    if opcode.name == "mov" {
        let [of_type] = opcode.types()?;
        return moved(of_type.width(), sources, destinations);
    }
    let (space, is_from_generic) = (opcode.take_with(Space::parse)?, opcode.take("to"));
    Some(match opcode.name {
        "isspacep" => Operation::new(1, Everywhere, move |&[a, ..]| Space::of_generic(a) == Some(space)),
        _ if is_from_generic => Operation::new(1, Everywhere, move |&[a, ..]| a.wrapping_sub(space.window())),
        _ => Operation::new(1, Everywhere, move |&[a, ..]| a.wrapping_add(space.window())),
    })
}

/// Packs several sources, or unpacks into several destinations.
fn moved(width: u32, sources: usize, destinations: usize) -> Option<Operation> {
    let ((parts @ (1 | 2 | 4), 1) | (1, parts @ (2 | 4))) = (sources, destinations) else { return None };
    let part = width / parts as u32;
    if destinations == 1 {
        return Some(Operation::new(sources, Bitwise(sources), move |values| {
            (0..parts).fold(0, |packed, index| packed | ((values[index] & mask(part)) << (index as u32 * part)))
        }));
    }
    let results = (0..parts as u32).map(|index| compute(move |&[a, ..]| (a >> (index * part)) & mask(part)));
    Some(Operation { arity: 1, spread: Bitwise(1), results: results.collect(), flag: None })
}
