//! Integer arithmetic, with the instructions that carry.

use super::Spread::{Everywhere, Upwards};
use super::{Flag, Opcode, Operation, Sources, compute};
use crate::execute::evaluator::value::{Type, mask};

pub fn decode(opcode: &mut Opcode) -> Option<Operation> {
    if matches!(opcode.name, "dp4a" | "dp2a") {
        return dot_product(opcode);
    }
    let [of_type] = opcode.types()?;
    let n = move |bits| of_type.number(bits);
    let operation = match opcode.name {
        "add" | "sub" | "addc" | "subc" => {
            let sign = if opcode.name.starts_with("sub") { -1 } else { 1 };
            sum(opcode, of_type, 2, sign, move |&[a, b, ..]| (n(a), n(b)))
        }
        "mul" | "mul24" | "mad" | "mad24" | "madc" => return product(opcode, of_type),
        "sad" => Operation::new(3, Everywhere, move |&[a, b, c, ..]| (n(a) - n(b)).abs() + n(c)),
        "div" | "rem" => {
            let is_quotient = opcode.name == "div";
            Operation::new(2, Everywhere, move |&[a, b, ..]| {
                let quotient = n(a).checked_div(n(b)).filter(|quotient| of_type.clamp(*quotient) == *quotient)?;
                Some(if is_quotient { quotient } else { n(a) % n(b) })
            })
        }
        "abs" => Operation::new(1, Everywhere, move |&[a, ..]| n(a).abs()),
        "neg" => Operation::new(1, Upwards, move |&[a, ..]| -n(a)),
        "min" | "max" => {
            let pick = if opcode.name == "min" { i128::min } else { i128::max };
            let floor = if opcode.take("relu") { 0 } else { i128::MIN };
            Operation::new(2, Everywhere, move |&[a, b, ..]| pick(n(a), n(b)).max(floor))
        }
        _ => return None,
    };
    Some(operation.in_lanes(of_type))
}

/// The first of `terms` plus `sign` times the second, with saturation or carries as the opcode says.
fn sum(
    opcode: &mut Opcode,
    of_type: Type,
    arity: usize,
    sign: i128,
    terms: impl Fn(&Sources) -> (i128, i128) + Copy + Send + Sync + 'static,
) -> Operation {
    if opcode.take("sat") {
        return Operation::new(arity, Everywhere, move |sources| {
            let (a, b) = terms(sources);
            of_type.clamp(a + sign * b)
        });
    }
    let (is_read, is_written) = (opcode.name.ends_with('c'), opcode.take("cc"));
    let unsigned = move |sources: &Sources| {
        let ((a, b), all) = (terms(sources), i128::from(mask(of_type.bits)));
        (a & all) + sign * ((b & all) + i128::from(sources[arity]))
    };
    let written = is_written.then(|| compute(move |sources| (unsigned(sources) >> of_type.bits) & 1));
    let spread = if arity == 2 && !is_read && !is_written { Upwards } else { Everywhere };
    Operation { flag: Some(Flag { is_borrow: sign < 0, is_read, written }), ..Operation::new(arity, spread, unsigned) }
}

fn product(opcode: &mut Opcode, of_type: Type) -> Option<Operation> {
    let part = opcode.take_any(&["lo", "hi", "wide"]).filter(|_| of_type.lanes == 1)?;
    let is_24 = opcode.name.ends_with("24");
    let factor = if is_24 { of_type.with_bits(24) } else { of_type };
    let result = if part == "wide" { of_type.with_bits(of_type.bits.min(32) * 2) } else { of_type };
    let shift = match part {
        "hi" if is_24 => 16,
        "hi" => of_type.bits,
        _ => 0,
    };
    let product = move |a, b| result.number((factor.number(a).wrapping_mul(factor.number(b)) >> shift) as u64);
    Some(if opcode.name.starts_with("mul") {
        Operation::new(2, if shift == 0 { Upwards } else { Everywhere }, move |&[a, b, ..]| product(a, b))
    } else {
        sum(opcode, result, 3, 1, move |&[a, b, c, ..]| (product(a, b), result.number(c)))
    })
}

fn dot_product(opcode: &mut Opcode) -> Option<Operation> {
    let [left, right] = opcode.types()?;
    let count = if opcode.name == "dp4a" { 4 } else { 2 };
    let first = if count == 2 && opcode.take_any(&["lo", "hi"])? == "hi" { 2 } else { 0 };
    let (left, right) = (left.with_bits(32 / count), right.with_bits(8));
    Some(Operation::new(3, Everywhere, move |&[a, b, c, ..]| {
        (0..count).map(|at| left.element(a, at) * right.element(b, first + at)).sum::<i128>() + i128::from(c)
    }))
}
