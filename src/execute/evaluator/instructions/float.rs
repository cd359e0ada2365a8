//! The floating-point instructions that are exactly rounded.

use super::Spread::{Bitwise, Everywhere, Float};
use super::{Opcode, Operation, Sources};
use crate::execute::evaluator::ieee::{Format, Magnitude, Real, Rounding};
use crate::execute::evaluator::value::Value;

type Unrounded = fn([Real; 3], Rounding) -> Real;

/// The modifiers that say how an instruction reads and rounds.
#[derive(Clone, Copy)]
pub struct Mode {
    pub rounding: Option<Rounding>,
    pub flushes: bool,
    saturates: bool,
    has_relu: bool,
    is_finite: bool,
}

impl Mode {
    pub fn take(opcode: &mut Opcode) -> Self {
        Self {
            rounding: opcode.take_rounding(""),
            flushes: opcode.take("ftz"),
            saturates: opcode.take("sat"),
            has_relu: opcode.take("relu"),
            is_finite: opcode.take("satfinite"),
        }
    }

    pub fn decode(self, format: Format, bits: u64) -> Real {
        format.decode(if self.flushes && format.is_subnormal(bits) { bits & format.sign() } else { bits })
    }

    pub fn round(self, format: Format, real: Real) -> Value {
        let rounded = format.round(real, self.rounding.unwrap_or(Rounding::Nearest));
        let Some(mut bits) = rounded.known() else { return if self.saturates { 0u64.into() } else { rounded } };
        if self.flushes && format.is_subnormal(bits) {
            bits &= format.sign();
        } else if self.flushes && format.is_subnormal(format.round(real, Rounding::Zero).bits) {
            // The manual does not say whether a result is flushed before or after it is rounded.
            return Value::UNSPECIFIED;
        }
        if self.is_finite && bits & !format.sign() == format.infinity() {
            bits -= 1;
        }
        if real.is_negative && (self.saturates || self.has_relu) {
            // Nor whether clamping to zero changes a negative zero.
            return Value { bits: 0, unspecified: if bits == format.sign() { bits } else { 0 } };
        }
        if self.saturates {
            bits = bits.min(format.round(Real::of_integer(1), Rounding::Nearest).bits);
        }
        bits.into()
    }
}

pub fn decode(opcode: &mut Opcode) -> Option<Operation> {
    let [of_type] = opcode.types()?;
    let (name, format, mode) = (opcode.name, Format::of(of_type)?, Mode::take(opcode));
    // Without a direction, a product may be fused into a sum, and the others are approximate.
    let (direction, exact) = (mode.rounding.unwrap_or(Rounding::Nearest), mode.rounding.is_some());
    let (arity, result): (usize, Unrounded) = match name {
        "add" => (2, |[a, b, _], direction| a.plus(b, direction)),
        "sub" => (2, |[a, b, _], direction| a.plus(b.negated(), direction)),
        "mul" if exact => (2, |[a, b, _], _| a.times(b)),
        "fma" | "mad" if exact => (3, |[a, b, c], direction| a.times(b).plus(c, direction)),
        "div" if exact => (2, |[a, b, _], _| a.over(b)),
        "rcp" if exact => (1, |[a, ..], _| Real::of_integer(1).over(a)),
        "sqrt" if exact => (1, |[a, ..], _| a.square_root()),
        "neg" => (1, |[a, ..], _| a.negated()),
        "abs" => (1, |[a, ..], _| Real { is_negative: false, ..a }),
        "min" if opcode.take("NaN") => (2, |[a, b, _], _| least(a, b)),
        "max" if opcode.take("NaN") => (2, |[a, b, _], _| greatest(a, b)),
        "min" => (2, |[a, b, _], _| least(number_among(a, b), number_among(b, a))),
        "max" => (2, |[a, b, _], _| greatest(number_among(a, b), number_among(b, a))),
        "copysign" => {
            let sign = format.sign();
            return Some(Operation::new(2, Bitwise(2), move |&[a, b, ..]| (a & sign) | (b & !sign)));
        }
        "testp" => return test(opcode, format),
        _ => return None,
    };
    let rounded = move |&[a, b, c, ..]: &Sources| {
        mode.round(format, result([a, b, c].map(|bits| mode.decode(format, bits)), direction))
    };
    Some(Operation::new(arity, Float(of_type), rounded).in_lanes(of_type))
}

fn number_among(first: Real, second: Real) -> Real {
    if first.is_nan() { second } else { first }
}

/// A negative zero is less than a positive one.
fn least(a: Real, b: Real) -> Real {
    if a.is_nan() || !b.is_nan() && a.to_f64().total_cmp(&b.to_f64()).is_le() { a } else { b }
}

fn greatest(a: Real, b: Real) -> Real {
    least(a.negated(), b.negated()).negated()
}

fn test(opcode: &mut Opcode, format: Format) -> Option<Operation> {
    let class = opcode.take_any(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
    Some(Operation::new(1, Everywhere, move |&[a, ..]| {
        let classes = match format.decode(a).magnitude {
            Magnitude::Nan => ["notanumber"].as_slice(),
            Magnitude::Infinite => &["number", "infinite"],
            _ if format.is_subnormal(a) => &["number", "finite", "subnormal"],
            // The manual counts zero as normal.
            _ => &["number", "finite", "normal"],
        };
        classes.contains(&class)
    }))
}
