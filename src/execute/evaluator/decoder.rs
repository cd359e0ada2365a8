//! Resolves the names and operands in a function's statements.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::instructions::{self, Opcode, Operation, atomic, collective};
use super::memory::{FUNCTIONS, Space};
use super::module::{Action, Address, BORROW, CARRY, Function, Instruction, Register, SINK, Slot, Source};
use super::value::{Type, Value, mask};
use crate::syntax::MAX_NESTING;

type Tokens<'a> = &'a [&'a str];
pub type Symbols<'a> = FxHashMap<&'a str, Symbol<'a>>;

#[derive(Clone)]
pub enum Symbol<'a> {
    Register { width: u32 },
    Frame(Slot),
    Variable(Space, u64),
    Function(usize),
    Label(usize),
    Targets(Tokens<'a>),
}

pub struct Statement<'a> {
    pub scope: usize,
    /// Whether it is negated, and the predicate.
    pub guard: Option<(bool, &'a str)>,
    pub opcode: &'a str,
    pub operands: Tokens<'a>,
}

#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    symbols: Symbols<'a>,
    /// For `.reg .b32 r<4>`: the count and the width.
    numbered: FxHashMap<&'a str, (u64, u32)>,
}

/// A function while it is read.
pub struct Body<'a> {
    pub function: Function,
    pub statements: Vec<Statement<'a>>,
    pub scope: usize,
    scopes: Vec<Scope<'a>>,
    /// By scope and name. Only those that are used get a place.
    registers: FxHashMap<(usize, &'a str), Register>,
}

impl<'a> Body<'a> {
    pub fn new() -> Self {
        let function = Function { registers: vec![1, 1, 0], frame_alignment: 1, ..Function::default() };
        Self {
            function,
            statements: Vec::new(),
            scope: 0,
            scopes: vec![Scope::default()],
            registers: FxHashMap::default(),
        }
    }

    /// The present one first.
    fn visible_scopes(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.scope), |scope| self.scopes[*scope].parent)
    }

    pub fn open_scope(&mut self) -> Option<()> {
        self.scopes.push(Scope { parent: Some(self.scope), ..Scope::default() });
        self.scope = self.scopes.len() - 1;
        (self.visible_scopes().count() < MAX_NESTING).then_some(())
    }

    /// False in the outermost one.
    pub fn close_scope(&mut self) -> bool {
        self.scopes[self.scope].parent.map(|parent| self.scope = parent).is_some()
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.scopes[self.scope].symbols.insert(name, symbol);
    }

    pub fn declare_numbered(&mut self, prefix: &'a str, count: u64, width: u32) {
        self.scopes[self.scope].numbered.insert(prefix, (count, width));
    }

    pub fn decode(mut self, globals: &Symbols<'a>) -> Function {
        for statement in std::mem::take(&mut self.statements) {
            self.scope = statement.scope;
            let mut decoder = Decoder { body: &mut self, globals, literal_type: None };
            let guard = statement.guard.map(|(is_negated, name)| {
                decoder.register(name).map(if is_negated { Source::Not } else { Source::Register })
            });
            let unknown = || Action::Unknown(statement.opcode.into());
            let instruction = match guard {
                Some(None) => Instruction { guard: None, action: unknown() },
                _ => Instruction { guard: guard.flatten(), action: decoder.action(&statement).unwrap_or_else(unknown) },
            };
            self.function.code.push(instruction);
        }
        self.function
    }
}

/// The bits of a constant. One of floating point is read only where it needs no conversion.
pub fn literal(tokens: &[&str], of_type: Option<Type>) -> Option<u64> {
    let (text, is_negated) = match tokens {
        [text] => (text, false),
        ["-", text] => (text, true),
        _ => return None,
    };
    let float = |digits, bits| {
        let fits = !is_negated && of_type.is_none_or(|of_type| !of_type.is_float() || of_type.bits == bits);
        u64::from_str_radix(digits, 16).ok().filter(|_| fits)
    };
    let text = text.trim_end_matches('U');
    let number = match text.split_at_checked(2) {
        Some(("0f" | "0F", digits)) => return float(digits, 32),
        Some(("0d" | "0D", digits)) => return float(digits, 64),
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }),
    };
    number.ok().map(|number| if is_negated { number.wrapping_neg() } else { number })
}

/// Those that have one value in a launch of one block, whose threads are in a row.
fn special_register(name: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match name {
        "%tid.x" => |thread, _| thread,
        "%ntid.x" => |_, threads| threads,
        "%tid.y" | "%tid.z" | "%ctaid.x" | "%ctaid.y" | "%ctaid.z" => |_, _| 0,
        "%ntid.y" | "%ntid.z" | "%nctaid.x" | "%nctaid.y" | "%nctaid.z" => |_, _| 1,
        "%laneid" => |thread, _| thread % 32,
        "%lanemask_eq" => |thread, _| 1 << (thread % 32),
        "%lanemask_lt" => |thread, _| (1 << (thread % 32)) - 1,
        "%lanemask_le" => |thread, _| (2 << (thread % 32)) - 1,
        "%lanemask_ge" => |thread, _| u64::from(u32::MAX << (thread % 32)),
        "%lanemask_gt" => |thread, _| u64::from((u32::MAX - 1) << (thread % 32)),
        "WARP_SZ" => |_, _| 32,
        _ => return None,
    })
}

/// Splits at the commas outside brackets.
fn operands(tokens: Tokens) -> Vec<Tokens> {
    let mut depth = 0;
    let is_separator = |token: &&str| {
        depth += i32::from(["{", "(", "["].contains(token)) - i32::from(["}", ")", "]"].contains(token));
        depth == 0 && *token == ","
    };
    tokens.split(is_separator).filter(|operand| !operand.is_empty()).collect()
}

/// The parts of a vector or a list, or else the operand itself.
fn elements(operand: Tokens) -> Vec<Tokens> {
    match operand {
        ["{" | "(", inner @ .., "}" | ")"] => operands(inner),
        _ => vec![operand],
    }
}

struct Decoder<'a, 'b> {
    body: &'b mut Body<'a>,
    globals: &'b Symbols<'a>,
    literal_type: Option<Type>,
}

impl<'a> Decoder<'a, '_> {
    /// With the scope that declares it.
    fn lookup(&self, name: &str) -> Option<(usize, Symbol<'a>)> {
        let (prefix, number) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let declared = |scope: &Scope<'a>| {
            let numbered =
                scope.numbered.get(prefix).filter(|(count, _)| number.parse().is_ok_and(|n: u64| n < *count));
            numbered.map(|&(_, width)| Symbol::Register { width }).or_else(|| scope.symbols.get(name).cloned())
        };
        let local = self.body.visible_scopes().find_map(|scope| Some((scope, declared(&self.body.scopes[scope])?)));
        local.or_else(|| Some((0, self.globals.get(name)?.clone())))
    }

    fn register(&mut self, name: &'a str) -> Option<Register> {
        let (scope, Symbol::Register { width }) = self.lookup(name)? else { return None };
        let masks = &mut self.body.function.registers;
        Some(*self.body.registers.entry((scope, name)).or_insert_with(|| {
            masks.push(mask(width));
            masks.len() - 1
        }))
    }

    /// Of `d`, `{a, b}` or `p|q`.
    fn destinations(&mut self, operand: Tokens<'a>) -> Option<Vec<Register>> {
        let parts = elements(operand).into_iter().flat_map(|element| element.split(|token| *token == "|"));
        parts
            .map(|part| match part {
                ["_"] => Some(SINK),
                [name] => self.register(name),
                _ => None,
            })
            .collect()
    }

    fn source(&mut self, operand: Tokens<'a>) -> Option<Source> {
        match operand {
            ["!", name] => self.register(name).map(Source::Not),
            [name] if !name.starts_with(|c: char| c.is_ascii_digit()) => match self.lookup(name) {
                Some((_, Symbol::Frame(slot))) => Some(Source::Frame(slot.start)),
                Some((_, Symbol::Variable(_, address))) => Some(Source::Constant(address)),
                Some((_, Symbol::Function(index))) => Some(Source::Constant(FUNCTIONS + index as u64)),
                Some(_) => self.register(name).map(Source::Register),
                None => special_register(name).map(Source::Special),
            },
            _ => {
                let bits = literal(operand, self.literal_type)?;
                let is_predicate = self.literal_type.is_some_and(|of_type| of_type.bits == 1);
                Some(Source::Constant(if is_predicate { u64::from(bits != 0) } else { bits }))
            }
        }
    }

    fn sources(&mut self, operands: &[Tokens<'a>]) -> Option<Vec<Source>> {
        operands.iter().flat_map(|operand| elements(operand)).map(|operand| self.source(operand)).collect()
    }

    fn address(&mut self, opcode: &mut Opcode, operand: Tokens<'a>) -> Option<Address> {
        let (base, offset) = match operand {
            ["[", base, "]"] => (base, 0),
            ["[", base, "+", offset @ .., "]"] => (base, literal(offset, None)?),
            _ => return None,
        };
        let is_parameter = opcode.has("param");
        let space = opcode.take_with(Space::parse).or(match self.lookup(base) {
            Some((_, Symbol::Variable(space, _))) => Some(space),
            Some((_, Symbol::Frame(_))) => Some(Space::Local),
            _ => None,
        });
        opcode.drop_memory_hints();
        Some(Address { space, base: self.source(std::slice::from_ref(base))?, offset, is_parameter })
    }

    fn label(&self, name: &str) -> Option<usize> {
        if let (_, Symbol::Label(target)) = self.lookup(name)? { Some(target) } else { None }
    }

    fn slots(&self, list: Tokens) -> Option<Vec<Slot>> {
        let slot = |name: Tokens| if let (_, Symbol::Frame(slot)) = self.lookup(name[0])? { Some(slot) } else { None };
        elements(list).into_iter().map(slot).collect()
    }

    /// `None` unless every modifier and operand is understood.
    fn action(&mut self, statement: &Statement<'a>) -> Option<Action> {
        let (mut opcode, operands) = (Opcode::parse(statement.opcode), operands(statement.operands));
        self.literal_type = opcode.types.last().copied();
        let action = match (opcode.name, &operands[..]) {
            ("ld" | "ldu", [to, address]) => {
                let (address, to) = (self.address(&mut opcode, address)?, self.destinations(to)?);
                Action::Load { element: opcode.vector_element(to.len())?, address, to }
            }
            ("st", [address, from]) => {
                let (address, from) = (self.address(&mut opcode, address)?, self.sources(&[from])?);
                Action::Store { element: opcode.vector_element(from.len())?, address, from }
            }
            ("atom", [to, address, sources @ ..]) => self.atomic(&mut opcode, to, address, sources)?,
            ("red", [address, sources @ ..]) => self.atomic(&mut opcode, &["_"], address, sources)?,
            ("bra" | "brx" | "call" | "ret" | "exit", _) => self.control(&mut opcode, &operands)?,
            ("membar" | "fence" | "prefetch" | "prefetchu" | "nanosleep", _) => return Some(Action::Nothing),
            ("bar" | "barrier" | "shfl" | "vote" | "match" | "redux", _) => {
                // A vote's type is not that of its mask.
                self.literal_type = None;
                let collective = collective::decode(&mut opcode, statement.opcode)?;
                let (to, sources) = operands.split_at_checked(usize::from(collective.has_result))?;
                let to = to.first().map_or(Some(Vec::new()), |to| self.destinations(to))?;
                let sources = self.sources(sources).filter(|sources| sources.len() == collective.arity)?;
                Action::Collective { collective, sources, to }
            }
            _ => self.compute(&mut opcode, operands)?,
        };
        opcode.is_understood().then_some(action)
    }

    fn atomic(
        &mut self,
        opcode: &mut Opcode,
        to: Tokens<'a>,
        address: Tokens<'a>,
        sources: &[Tokens<'a>],
    ) -> Option<Action> {
        let (address, sources) = (self.address(opcode, address)?, self.sources(sources)?);
        let to = self.destinations(to)?.into_iter().exactly_one().ok()?;
        Some(Action::Atomic { atomic: atomic::decode(opcode, sources.len())?, address, sources, to })
    }

    fn control(&mut self, opcode: &mut Opcode, operands: &[Tokens<'a>]) -> Option<Action> {
        opcode.take("uni");
        Some(match (opcode.name, operands) {
            ("ret", []) => Action::Return,
            ("exit", []) => Action::Exit,
            ("bra", [[label]]) => Action::Branch { index: Source::Constant(0), targets: vec![self.label(label)?] },
            ("brx", [index, [table]]) if opcode.take("idx") => {
                let (_, Symbol::Targets(labels)) = self.lookup(table)? else { return None };
                let targets = labels.iter().step_by(2).map(|label| self.label(label)).collect::<Option<_>>()?;
                Action::Branch { index: self.source(index)?, targets }
            }
            ("call", _) => {
                let is_list = |operand: &&Tokens| operand[0] == "(";
                let results = operands.first().filter(is_list);
                let (function, rest) = operands[usize::from(results.is_some())..].split_first()?;
                let slots = |list: Option<&Tokens>| list.map_or(Some(Vec::new()), |list| self.slots(list));
                let (results, arguments) = (slots(results)?, slots(rest.first().filter(is_list))?);
                Action::Call { function: self.source(function)?, arguments, results }
            }
            _ => return None,
        })
    }

    fn compute(&mut self, opcode: &mut Opcode<'a>, operands: Vec<Tokens<'a>>) -> Option<Action> {
        let (to, mut sources) = if opcode.name.starts_with('v') {
            self.video_operands(opcode, &operands)?
        } else {
            let (to, sources) = operands.split_first()?;
            (self.destinations(to)?, self.sources(sources)?)
        };
        let Operation { arity, spread, results, flag } = instructions::decode(opcode, sources.len(), to.len())?;
        if arity != sources.len() || to.is_empty() || to.len() > results.len() {
            return None;
        }
        let mut results = to.into_iter().zip(results).collect_vec();
        if let Some(flag) = flag {
            let (own, other) = if flag.is_borrow { (BORROW, CARRY) } else { (CARRY, BORROW) };
            sources.extend(flag.is_read.then_some(Source::Register(own)));
            if let Some(written) = flag.written {
                results.extend([(own, written), (other, Box::new(|_: &_| Value::UNSPECIFIED) as _)]);
            }
        }
        Some(Action::Compute { sources, spread, results })
    }

    /// Leaves the selector and the sign of each, as in `-a.b0`, with the opcode.
    fn video_operands(
        &mut self,
        opcode: &mut Opcode<'a>,
        operands: &[Tokens<'a>],
    ) -> Option<(Vec<Register>, Vec<Source>)> {
        let mut registers = Vec::new();
        for operand in operands {
            let ([word] | ["-", word]) = operand else { return None };
            let (name, selector) = word.split_once('.').unwrap_or((word, ""));
            registers.push(self.register(name)?);
            opcode.selectors.push(selector);
            opcode.negations.push(operand.len() == 2);
        }
        let (to, sources) = registers.split_first()?;
        Some((vec![*to], sources.iter().copied().map(Source::Register).collect()))
    }
}
