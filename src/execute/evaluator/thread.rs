//! One thread's registers and stack, and what each action does to them.

use super::instructions::collective::Scope;
use super::instructions::{Collective, MOST_SOURCES};
use super::memory::{self, Access, Byte, FUNCTIONS, Located, MOST_BYTES, Memory, STACK, Space};
use super::module::{Action, Address, Function, Module, Register, Slot, Source};
use super::value::Value;
use super::{Evaluation, GaveUp, Strictness};

/// Of one thread.
const MOST_STEPS: u32 = 400_000;
const MOST_CALLS_DEEP: usize = 256;

pub enum State<'a> {
    Ready,
    Waiting(Waiting<'a>),
    Exited,
}

pub struct Waiting<'a> {
    pub collective: &'a Collective,
    /// A warp instruction's mask of members, or a barrier's number.
    pub key: u64,
    pub sources: Vec<Value>,
    to: &'a [Register],
}

struct Frame<'a> {
    function: &'a Function,
    next: usize,
    registers: Vec<Value>,
    /// Its offset in the stack.
    base: usize,
    /// Where in its caller's frame the results go.
    results: &'a [Slot],
}

impl<'a> Frame<'a> {
    /// Makes room for it on the stack.
    fn new(function: &'a Function, results: &'a [Slot], stack: &mut Vec<Byte>) -> Evaluation<Self> {
        let base = stack.len().next_multiple_of(function.frame_alignment);
        if base + function.frame_bytes > MOST_BYTES {
            return Err(GaveUp::Limit);
        }
        stack.resize(base + function.frame_bytes, Byte::UNSET);
        Ok(Self { function, next: 0, registers: vec![Value::UNSPECIFIED; function.registers.len()], base, results })
    }
}

pub struct Thread<'a> {
    pub state: State<'a>,
    module: &'a Module,
    index: usize,
    block_size: usize,
    strictness: Strictness,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    stack: Vec<Byte>,
    steps: u32,
}

impl<'a> Thread<'a> {
    pub fn start(
        module: &'a Module,
        kernel: &'a Function,
        arguments: &[u64],
        (index, block_size): (usize, usize),
        strictness: Strictness,
    ) -> Evaluation<Self> {
        let mut stack = Vec::new();
        let frame = Frame::new(kernel, &[], &mut stack)?;
        if kernel.parameters.len() != arguments.len() || kernel.parameters.iter().any(|slot| slot.len() != 8) {
            return Err(GaveUp::Unknown("a kernel that does not take two pointers".into()));
        }
        for (slot, argument) in kernel.parameters.iter().zip(arguments) {
            memory::write(&mut stack[slot.clone()], (*argument).into());
        }
        let (state, callers) = (State::Ready, Vec::new());
        Ok(Self { state, module, index, block_size, strictness, frame, callers, stack, steps: 0 })
    }

    /// Until it waits or exits.
    pub fn run(&mut self, memory: &mut Memory) -> Evaluation<()> {
        while matches!(self.state, State::Ready) {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                return Err(GaveUp::Limit);
            }
            let Some(instruction) = self.frame.function.code.get(self.frame.next) else {
                self.leave()?;
                continue;
            };
            self.frame.next += 1;
            if instruction.guard.map_or(Ok(1), |guard| self.known(guard))? != 0 {
                self.perform(&instruction.action, memory)?;
            }
        }
        Ok(())
    }

    pub fn resume(&mut self, results: [Value; 2]) {
        if let State::Waiting(waiting) = std::mem::replace(&mut self.state, State::Ready) {
            waiting.to.iter().zip(results).for_each(|(to, result)| self.set(*to, result));
        }
    }

    fn get(&self, source: Source) -> Evaluation<Value> {
        let register = |register: Register| match self.frame.registers[register] {
            Value::UNSPECIFIED if self.strictness == Strictness::Operands => Err(GaveUp::Unspecified),
            Value::UNSPECIFIED => Ok(Value::UNSPECIFIED.map(|bits| bits & self.frame.function.registers[register])),
            value => Ok(value),
        };
        match source {
            Source::Constant(bits) => Ok(bits.into()),
            Source::Register(index) => register(index),
            Source::Not(index) => register(index).map(|value| Value { bits: value.bits ^ 1, ..value }),
            Source::Frame(offset) => Ok((STACK + (self.frame.base + offset) as u64).into()),
            Source::Special(value) => Ok(value(self.index as u64, self.block_size as u64).into()),
        }
    }

    fn known(&self, source: Source) -> Evaluation<u64> {
        self.get(source)?.known().ok_or(GaveUp::Unspecified)
    }

    fn set(&mut self, register: Register, value: Value) {
        let mask = self.frame.function.registers[register];
        self.frame.registers[register] = value.map(|bits| bits & mask);
    }

    fn locate<'m>(
        &'m mut self,
        memory: &'m mut Memory,
        address: &Address,
        size: usize,
        access: Access,
    ) -> Evaluation<Located<'m>> {
        let written = self.known(address.base)?.wrapping_add(address.offset);
        let space = address.space.or(Space::of_generic(written)).ok_or(GaveUp::BadAddress)?;
        let at = match address.space {
            None => written - space.window(),
            Some(Space::Global) => written,
            Some(_) => written & u64::from(u32::MAX),
        };
        if !address.is_parameter && !at.is_multiple_of(size as u64) {
            return Err(GaveUp::BadAddress);
        }
        if space != Space::Local {
            return memory.locate(space, at, size, self.index, access);
        }
        let from_there = self.stack.get_mut(at.wrapping_sub(STACK) as usize..);
        let bytes = from_there.and_then(|bytes| bytes.get_mut(..size)).ok_or(GaveUp::BadAddress)?;
        Ok(Located { bytes, is_contended: false })
    }

    fn perform(&mut self, action: &'a Action, memory: &mut Memory) -> Evaluation<()> {
        match action {
            Action::Compute { sources, spread, results } => {
                let mut values = [Value::from(0u64); MOST_SOURCES];
                for (value, source) in values.iter_mut().zip(sources) {
                    *value = self.get(*source)?;
                }
                results.iter().for_each(|(to, compute)| self.set(*to, spread.apply(compute, values)));
            }
            Action::Load { element, address, to } => {
                let located = self.locate(memory, address, element.bytes() * to.len(), Access::Read)?;
                let values: Vec<Value> = located.bytes.chunks(element.bytes()).map(memory::read).collect();
                let extended = |bits| element.with_bits(element.width()).number(bits) as u64;
                to.iter().zip(values).for_each(|(to, value)| self.set(*to, value.map(extended)));
            }
            Action::Store { element, address, from } => {
                let values = from.iter().map(|source| self.get(*source)).collect::<Evaluation<Vec<_>>>()?;
                let located = self.locate(memory, address, element.bytes() * from.len(), Access::Write)?;
                let places = located.bytes.chunks_mut(element.bytes());
                places.zip(values).for_each(|(bytes, value)| memory::write(bytes, value));
            }
            Action::Atomic { atomic, address, sources, to } => {
                let operands = sources.iter().map(|source| self.known(*source)).collect::<Evaluation<Vec<_>>>()?;
                let Located { bytes, is_contended } = self.locate(memory, address, atomic.bytes, atomic.access)?;
                let old = memory::read(bytes);
                memory::write(bytes, old.known().map(|old| (atomic.update)(old, &operands)).into());
                self.set(*to, if is_contended { Value::UNSPECIFIED } else { old });
            }
            Action::Collective { collective, sources, to } => {
                let key = if collective.scope == Scope::Warp { sources[sources.len() - 1] } else { sources[0] };
                let key = self.known(key)? & u64::from(u32::MAX);
                let sources = sources.iter().map(|source| self.get(*source)).collect::<Evaluation<_>>()?;
                self.state = State::Waiting(Waiting { collective, key, sources, to });
            }
            Action::Branch { index, targets } => {
                self.frame.next = *targets.get(self.known(*index)? as usize).ok_or(GaveUp::BadAddress)?;
            }
            Action::Call { function, arguments, results } => self.call(self.known(*function)?, arguments, results)?,
            Action::Return => self.leave()?,
            Action::Exit => self.state = State::Exited,
            Action::Nothing => {}
            Action::Unknown(opcode) => return Err(GaveUp::Unknown(opcode.clone())),
        }
        Ok(())
    }

    fn call(&mut self, address: u64, arguments: &[Slot], results: &'a [Slot]) -> Evaluation<()> {
        let function = self.module.functions.get(address.wrapping_sub(FUNCTIONS) as usize).ok_or(GaveUp::BadAddress)?;
        let function = function.as_ref().ok_or_else(|| GaveUp::Unknown("a function of another module".into()))?;
        if self.callers.len() >= MOST_CALLS_DEEP {
            return Err(GaveUp::Limit);
        }
        let callee = Frame::new(function, results, &mut self.stack)?;
        self.copy((self.frame.base, arguments), (callee.base, &function.parameters))?;
        self.callers.push(std::mem::replace(&mut self.frame, callee));
        Ok(())
    }

    fn leave(&mut self) -> Evaluation<()> {
        let Some(caller) = self.callers.pop() else {
            self.state = State::Exited;
            return Ok(());
        };
        let callee = std::mem::replace(&mut self.frame, caller);
        self.copy((callee.base, &callee.function.results), (self.frame.base, callee.results))?;
        self.stack.truncate(self.frame.base + self.frame.function.frame_bytes);
        Ok(())
    }

    /// Parameters, from one frame to another.
    fn copy(&mut self, (from_base, from): (usize, &[Slot]), (to_base, to): (usize, &[Slot])) -> Evaluation<()> {
        if !from.iter().map(Slot::len).eq(to.iter().map(Slot::len)) {
            return Err(GaveUp::Unknown("a call whose parameters are not the function's".into()));
        }
        for (from, to) in from.iter().zip(to) {
            self.stack.copy_within(from_base + from.start..from_base + from.end, to_base + to.start);
        }
        Ok(())
    }
}
