//! Comparisons and selections.

use std::cmp::Ordering;

use super::Spread::{Bitwise, Everywhere, Float};
use super::float::Mode;
use super::{Opcode, Operation, Sources, compute};
use crate::execute::evaluator::ieee::Format;
use crate::execute::evaluator::value::{Kind, Type};

/// Whether it holds, given the order of its operands. That is `None` with a NaN.
pub fn relation(opcode: &mut Opcode) -> Option<impl Fn(Option<Ordering>) -> bool + Copy + Send + Sync + use<>> {
    let (holds, if_unordered) = opcode.take_with(|name| {
        let holds: fn(Ordering) -> bool = match name.strip_suffix('u').unwrap_or(name) {
            "eq" => Ordering::is_eq,
            "ne" => Ordering::is_ne,
            "lt" | "lo" => Ordering::is_lt,
            "le" | "ls" => Ordering::is_le,
            "gt" | "hi" => Ordering::is_gt,
            "ge" | "hs" => Ordering::is_ge,
            "num" => |_| true,
            "nan" => |_| false,
            _ => return None,
        };
        Some((holds, name == "nan" || name.ends_with('u')))
    })?;
    Some(move |order: Option<Ordering>| order.map_or(if_unordered, holds))
}

pub fn combiner(opcode: &mut Opcode) -> Option<fn(bool, bool) -> bool> {
    Some(match opcode.take_any(&["and", "or", "xor"])? {
        "and" => |a, b| a && b,
        "or" => |a, b| a || b,
        _ => |a, b| a != b,
    })
}

pub fn decode(opcode: &mut Opcode) -> Option<Operation> {
    if opcode.name == "selp" {
        return Some(Operation::new(3, Bitwise(2), |&[a, b, c, ..]| if c == 0 { b } else { a }));
    }
    let (compared, mode) = (*opcode.types.last()?, Mode::take(opcode));
    let order = move |a, b| match Format::of(compared) {
        Some(format) => mode.decode(format, a).to_f64().partial_cmp(&mode.decode(format, b).to_f64()),
        None => Some(compared.number(a).cmp(&compared.number(b))),
    };
    if opcode.name == "slct" {
        let is_first = move |c| order(c, 0).is_some_and(Ordering::is_ge);
        return Some(Operation::new(3, Bitwise(2), move |&[a, b, c, ..]| if is_first(c) { a } else { b }));
    }
    if compared.is_signed() && ["lo", "ls", "hi", "hs"].iter().any(|unsigned| opcode.has(unsigned)) {
        return None;
    }
    let (holds, combine) = (relation(opcode)?, combiner(opcode));
    // The second result is that of the upper lane, or else that of the opposite relation.
    let result = move |&[a, b, c, ..]: &Sources, is_second: bool| {
        let truth = match compared.lanes {
            2 if is_second => holds(order(a >> compared.bits, b >> compared.bits)),
            _ => holds(order(a, b)) != is_second,
        };
        combine.map_or(truth, |combine| combine(truth, c != 0))
    };
    let arity = 2 + usize::from(combine.is_some());
    let spread = if compared.is_float() && combine.is_none() { Float(compared) } else { Everywhere };
    if opcode.name == "setp" {
        let results = [false, true].map(|is_second| compute(move |sources| result(sources, is_second)));
        return Some(Operation { arity, spread, results: results.into(), flag: None });
    }
    let truth = match opcode.types().filter(|_| compared.lanes == 1)? {
        [Type { kind: Kind::Float { .. }, bits: 32, lanes: 1 }, _] => 1f32.to_bits().into(),
        [Type { kind: Kind::Unsigned | Kind::Signed, .. }, _] => u64::MAX,
        _ => return None,
    };
    Some(Operation::new(arity, spread, move |sources| if result(sources, false) { truth } else { 0 }))
}
