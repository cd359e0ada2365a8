//! An instruction's name, types and modifiers. A modifier that nothing takes makes the instruction unknown.

use itertools::{Either, Itertools};

use crate::execute::evaluator::ieee::Rounding;
use crate::execute::evaluator::value::Type;

/// They order accesses or choose a cache, which changes nothing for a program without races.
const MEMORY_HINTS: [&str; 18] = [
    "weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "cluster", "gpu", "sys", "ca", "cg", "cs",
    "lu", "cv", "wb", "wt", "nc",
];

pub struct Opcode<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    modifiers: Vec<&'a str>,
    /// For each operand of a video instruction.
    pub selectors: Vec<&'a str>,
    pub negations: Vec<bool>,
}

impl<'a> Opcode<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut parts = text.split('.');
        let name = parts.next().unwrap_or_default();
        let (types, modifiers) =
            parts.partition_map(|part| Type::parse(part).map_or(Either::Right(part), Either::Left));
        Self { name, types, modifiers, selectors: Vec::new(), negations: Vec::new() }
    }

    pub fn is_understood(&self) -> bool {
        self.modifiers.is_empty() && !self.negations.contains(&true)
    }

    /// If it has exactly so many.
    pub fn types<const N: usize>(&self) -> Option<[Type; N]> {
        self.types.as_slice().try_into().ok()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The first modifier that `read` knows.
    pub fn take_with<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (at, found) = self.modifiers.iter().enumerate().find_map(|(at, modifier)| Some((at, read(modifier)?)))?;
        self.modifiers.remove(at);
        Some(found)
    }

    pub fn take_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        self.take_with(|modifier| choices.iter().copied().find(|choice| *choice == modifier))
    }

    pub fn take(&mut self, modifier: &'static str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// `suffix` is `i` for rounding to an integer.
    pub fn take_rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take_with(|modifier| match modifier.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    pub fn drop_memory_hints(&mut self) {
        self.modifiers.retain(|modifier| !MEMORY_HINTS.contains(modifier));
    }

    /// The type of a load or store of `count` elements.
    pub fn vector_element(&mut self, count: usize) -> Option<Type> {
        let declared = self.take_with(|modifier| modifier.strip_prefix('v')?.parse().ok()).unwrap_or(1);
        self.types().map(|[element]| element).filter(|_| declared == count && count > 0)
    }
}
