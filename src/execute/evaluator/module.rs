//! A module as the machine runs it, with all names resolved.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::instructions::{Atomic, Collective, Compute, Spread};
use super::memory::{Region, Space};
use super::value::Type;

#[derive(Default)]
pub struct Module {
    /// `None` for one that is only declared.
    pub(super) functions: Vec<Option<Function>>,
    pub(super) kernels: FxHashMap<String, usize>,
    pub(super) variables: Vec<Region>,
}

/// An index into a function's registers.
pub(super) type Register = usize;
/// The manual has one flag for both, but does not say what an addition makes of a subtraction's, or the reverse.
pub(super) const CARRY: Register = 0;
pub(super) const BORROW: Register = 1;
/// What `_` stands for.
pub(super) const SINK: Register = 2;

/// The place of a parameter in its function's frame.
pub(super) type Slot = Range<usize>;

#[derive(Default)]
pub(super) struct Function {
    /// The bits that each register has.
    pub registers: Vec<u64>,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub frame_bytes: usize,
    pub frame_alignment: usize,
    pub code: Vec<Instruction>,
}

pub(super) struct Instruction {
    pub guard: Option<Source>,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Constant(u64),
    Register(Register),
    /// The opposite of a predicate.
    Not(Register),
    /// The address of this offset in the frame.
    Frame(usize),
    /// From the thread's index and the number of threads.
    Special(fn(u64, u64) -> u64),
}

pub(super) struct Address {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub base: Source,
    pub offset: u64,
    /// cicc does not keep its accesses to parameters aligned.
    pub is_parameter: bool,
}

pub(super) enum Action {
    Compute {
        sources: Vec<Source>,
        spread: Spread,
        results: Vec<(Register, Compute)>,
    },
    Load {
        element: Type,
        address: Address,
        to: Vec<Register>,
    },
    Store {
        element: Type,
        address: Address,
        from: Vec<Source>,
    },
    Atomic {
        atomic: Atomic,
        address: Address,
        sources: Vec<Source>,
        to: Register,
    },
    Collective {
        collective: Collective,
        sources: Vec<Source>,
        to: Vec<Register>,
    },
    /// To the target that the source selects.
    Branch {
        index: Source,
        targets: Vec<usize>,
    },
    Call {
        function: Source,
        arguments: Vec<Slot>,
        results: Vec<Slot>,
    },
    Return,
    Exit,
    Nothing,
    /// The evaluator gives up if a thread comes to this opcode.
    Unknown(String),
}
