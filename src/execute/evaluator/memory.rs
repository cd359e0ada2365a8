//! The state spaces. Each variable is a region of its own, so that no stray access goes unseen.

use super::value::Value;
use super::{Evaluation, GaveUp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Const,
    /// Parameters are kept here too.
    Local,
}

const WINDOW_BITS: u32 = 40;
const REGION_BITS: u32 = 20;
/// The size of the largest variable and of a thread's stack.
pub const MOST_BYTES: usize = 1 << REGION_BITS;
/// An address of shared memory has 32 bits.
pub const MOST_REGIONS: usize = (1 << (32 - REGION_BITS)) - 4;
/// A function's address is this plus its index.
pub const FUNCTIONS: u64 = 7 << WINDOW_BITS;
/// The local address of a thread's stack.
pub const STACK: u64 = 1 << REGION_BITS;

impl Space {
    const ALL: [Self; 4] = [Self::Global, Self::Shared, Self::Const, Self::Local];

    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "global" => Some(Self::Global),
            "shared" | "shared::cta" => Some(Self::Shared),
            "const" => Some(Self::Const),
            "local" | "param" | "param::func" | "param::entry" => Some(Self::Local),
            _ => None,
        }
    }

    /// What turns an address of this space into a generic one.
    pub fn window(self) -> u64 {
        (self as u64) << WINDOW_BITS
    }

    pub fn of_generic(address: u64) -> Option<Self> {
        Self::ALL.get((address >> WINDOW_BITS) as usize).copied()
    }
}

/// The address of the region with this index, in its own space.
pub fn address_of(region: usize) -> u64 {
    (region as u64 + 1) << REGION_BITS
}

#[derive(Clone, Copy)]
pub struct Byte {
    bits: u8,
    unspecified: u8,
}

impl Byte {
    pub const ZERO: Self = Self { bits: 0, unspecified: 0 };
    pub const UNSET: Self = Self { bits: 0, unspecified: u8::MAX };
}

pub fn read(bytes: &[Byte]) -> Value {
    let append = |value: Value, byte: &Byte| Value {
        bits: (value.bits << 8) | u64::from(byte.bits),
        unspecified: (value.unspecified << 8) | u64::from(byte.unspecified),
    };
    bytes.iter().rev().fold(Value::from(0u64), append)
}

pub fn write(bytes: &mut [Byte], mut value: Value) {
    for byte in bytes {
        *byte = Byte { bits: value.bits as u8, unspecified: value.unspecified as u8 };
        value = value.map(|bits| bits >> 8);
    }
}

#[derive(Clone)]
pub struct Region {
    pub space: Space,
    pub alignment: usize,
    pub is_writable: bool,
    pub bytes: Vec<Byte>,
}

impl Region {
    pub fn of_words(words: &[u64], is_writable: bool) -> Self {
        let mut bytes = vec![Byte::ZERO; 8 * words.len()];
        bytes.chunks_mut(8).zip(words).for_each(|(bytes, word)| write(bytes, (*word).into()));
        Self { space: Space::Global, alignment: 8, is_writable, bytes }
    }
}

/// Accesses of several threads between two barriers have one outcome only if all read, or all do one commutative thing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Commutative(u64),
    Write,
}

/// What was done to a byte since the last barrier.
#[derive(Clone, Copy)]
struct History {
    /// `None` for several.
    thread: Option<usize>,
    access: Access,
}

/// All but local memory.
pub struct Memory {
    pub regions: Vec<Region>,
    /// By region and offset; empty for a region that was not touched.
    histories: Vec<Vec<Option<History>>>,
}

/// The bytes of one access.
pub struct Located<'a> {
    pub bytes: &'a mut [Byte],
    /// Another thread may come before or after this one.
    pub is_contended: bool,
}

impl Memory {
    pub fn new(regions: Vec<Region>) -> Self {
        Self { histories: vec![Vec::new(); regions.len()], regions }
    }

    pub fn pass_barrier(&mut self) {
        self.histories.iter_mut().for_each(Vec::clear);
    }

    pub fn locate(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        thread: usize,
        access: Access,
    ) -> Evaluation<Located<'_>> {
        let (index, offset) = (((address >> REGION_BITS) as usize).wrapping_sub(1), address as usize % MOST_BYTES);
        let region = self.regions.get_mut(index).filter(|region| region.space == space).ok_or(GaveUp::BadAddress)?;
        if size > region.alignment || !region.is_writable && access != Access::Read {
            return Err(GaveUp::BadAddress);
        }
        let histories = &mut self.histories[index];
        histories.resize(region.bytes.len(), None);
        let bytes = region.bytes.get_mut(offset..offset + size).ok_or(GaveUp::BadAddress)?;
        let mut is_contended = false;
        for history in &mut histories[offset..offset + size] {
            let earlier = history.unwrap_or(History { thread: Some(thread), access });
            let access = if earlier.access == access { access } else { Access::Write };
            let thread = earlier.thread.filter(|earlier| *earlier == thread);
            if thread.is_none() && access == Access::Write {
                return Err(GaveUp::Race);
            }
            is_contended |= thread.is_none();
            *history = Some(History { thread, access });
        }
        Ok(Located { bytes, is_contended })
    }
}
