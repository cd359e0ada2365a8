//! `cvt`.

use super::Spread::{Bitwise, Everywhere, Float};
use super::float::Mode;
use super::{Opcode, Operation};
use crate::execute::evaluator::ieee::{Format, Real};
use crate::execute::evaluator::value::{Type, mask};

pub fn decode(opcode: &mut Opcode) -> Option<Operation> {
    if opcode.take("pack") {
        return pack(opcode);
    }
    let [to, from] = opcode.types().filter(|[_, from]| from.lanes == 1)?;
    if !to.is_float() && !from.is_float() {
        return Some(if opcode.take("sat") {
            Operation::new(1, Everywhere, move |&[a, ..]| to.clamp(from.number(a)))
        } else {
            Operation::new(1, Bitwise(1), move |&[a, ..]| to.number(from.number(a) as u64))
        });
    }
    let (integral, mode) = (opcode.take_rounding("i"), Mode::take(opcode));
    // Here `.ftz` is only about single precision.
    let mode_of = |of_type: Type| {
        let mut mode = mode;
        mode.flushes &= of_type.bits == 32;
        mode
    };
    let (reading, rounding) = (mode_of(from), mode_of(to));
    let read = move |bits| {
        let real = Format::of(from).map_or(Real::of_integer(from.number(bits)), |from| reading.decode(from, bits));
        integral.map_or(real, |direction| real.integral(direction))
    };
    let spread = if from.is_float() { Float(from) } else { Everywhere };
    Some(match Format::of(to) {
        Some(format) if to.lanes == 2 => Operation::new(2, spread, move |&[a, b, ..]| {
            rounding.round(format, read(b)).with(rounding.round(format, read(a)), format.bits, format.bits)
        }),
        Some(format) => Operation::new(1, spread, move |&[a, ..]| rounding.round(format, read(a))),
        None => Operation::new(1, spread, move |&[a, ..]| match read(a) {
            real if !real.is_nan() => to.clamp(real.to_f64() as i128),
            _ if from.bits == 64 || to.bits == 64 => to.number(1 << (to.bits - 1)),
            _ => 0,
        }),
    })
}

fn pack(opcode: &mut Opcode) -> Option<Operation> {
    let ([to, from] | [to, from, _]) = opcode.types[..] else { return None };
    let arity = opcode.types.len();
    let part = move |bits| to.clamp(from.number(bits)) as u64 & mask(to.bits);
    (opcode.take("sat") && to.bits <= 16).then(|| {
        Operation::new(arity, Everywhere, move |&[a, b, c, ..]| (((c << to.bits) | part(a)) << to.bits) | part(b))
    })
}
