//! The scalar and SIMD video instructions.

use super::Spread::Everywhere;
use super::{Opcode, Operation, bits, compare};
use crate::execute::evaluator::value::{Kind, Type, mask};

type Primary = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

/// A byte, a half or the whole of a word.
#[derive(Clone, Copy)]
struct Part {
    of_type: Type,
    index: u32,
}

impl Part {
    fn select(selector: &str, of_type: Type) -> Option<Self> {
        let (bits, index) = match selector.as_bytes() {
            [] => (32, 0),
            [b'b', index @ b'0'..=b'3'] => (8, index - b'0'),
            [b'h', index @ b'0'..=b'1'] => (16, index - b'0'),
            _ => return None,
        };
        Some(Self { of_type: of_type.with_bits(bits), index: index.into() })
    }

    fn of(self, word: u64) -> i128 {
        self.of_type.element(word, self.index)
    }

    fn merged(self, number: i128, word: u64) -> u64 {
        let (at, all) = (self.index * self.of_type.bits, mask(self.of_type.bits));
        (word & !(all << at)) | ((number as u64 & all) << at)
    }
}

pub fn decode(opcode: &mut Opcode) -> Option<Operation> {
    let (name, lanes) = match opcode.name.split_at_checked(opcode.name.len() - 1)? {
        (name, "2") => (name, 2),
        (name, "4") => (name, 4),
        _ => (opcode.name, 1),
    };
    let types = match opcode.types[..] {
        [a, b] if name == "vset" => [Type { kind: Kind::Unsigned, ..a }, a, b],
        _ => opcode.types()?,
    };
    if name == "vmad" {
        return multiply_add(opcode, types);
    }
    let primary: Primary = match name {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "vshl" | "vshr" => {
            let (count, is_left) = (bits::shift_count(opcode)?, name == "vshl");
            Box::new(move |a, b| if is_left { a << count(b as u64) } else { a >> count(b as u64) })
        }
        "vset" => {
            let holds = compare::relation(opcode)?;
            Box::new(move |a, b| holds(Some(a.cmp(&b))).into())
        }
        _ => return None,
    };
    if lanes == 1 { scalar(opcode, types, primary) } else { simd(opcode, types, lanes, primary) }
}

/// The destination's and the first two sources'.
fn parts(opcode: &Opcode, types: [Type; 3]) -> Option<[Part; 3]> {
    let part = |index: usize| Part::select(opcode.selectors.get(index)?, types[index]);
    Some([part(0)?, part(1)?, part(2)?])
}

fn scalar(opcode: &mut Opcode, types: [Type; 3], primary: Primary) -> Option<Operation> {
    let [to, left, right] = parts(opcode, types)?;
    let (saturates, secondary) = (opcode.take("sat"), opcode.take_any(&["add", "min", "max"]));
    let arity = if secondary.is_some() || to.of_type.bits < 32 { 3 } else { 2 };
    let intermediate = Type { kind: Kind::Signed, bits: 34, lanes: 1 };
    Some(Operation::new(arity, Everywhere, move |&[a, b, c, ..]| {
        let exact = primary(left.of(a), right.of(b));
        // The manual does not say what becomes of a number too wide for the step that compares it.
        let within = |of_type: Type, number| Some(number).filter(|number| of_type.clamp(*number) == *number);
        let number = if saturates { to.of_type.clamp(within(intermediate, exact)?) } else { exact };
        Some(match secondary {
            Some("add") => (number + to.of(c)) as u64,
            Some("min") => within(to.of_type, number)?.min(to.of(c)) as u64,
            Some(_) => within(to.of_type, number)?.max(to.of(c)) as u64,
            None => to.merged(number, c),
        })
    }))
}

fn multiply_add(opcode: &mut Opcode, types: [Type; 3]) -> Option<Operation> {
    let [_, left, right] = parts(opcode, types)?;
    let [false, negates_a, negates_b, negates_c] = std::mem::take(&mut opcode.negations)[..] else { return None };
    let sign = |is_negated: bool| if is_negated { -1 } else { 1 };
    let is_product_signed = types[1].is_signed() || types[2].is_signed() || negates_a != negates_b;
    let word = |is_signed| Type { kind: if is_signed { Kind::Signed } else { Kind::Unsigned }, bits: 32, lanes: 1 };
    let (addend, result) = (word(is_product_signed), word(is_product_signed || negates_c));
    let (one, saturates) = (i128::from(opcode.take("po")), opcode.take("sat"));
    let scale = opcode.take_any(&["shr7", "shr15"]).map_or(0, |scale| if scale == "shr7" { 7 } else { 15 });
    Some(Operation::new(3, Everywhere, move |&[a, b, c, ..]| {
        let sum = sign(negates_a != negates_b) * left.of(a) * right.of(b) + sign(negates_c) * addend.number(c) + one;
        // The manual's text and its pseudocode extend such an addend differently.
        let is_open = addend.number(c) != result.number(c) && (saturates || scale > 0);
        (!is_open).then(|| if saturates { result.clamp(sum >> scale) } else { sum >> scale })
    }))
}

fn simd(opcode: &mut Opcode, types: [Type; 3], lanes: u32, primary: Primary) -> Option<Operation> {
    let [to, left, right] = types.map(|of_type| of_type.with_bits(32 / lanes));
    // A selector names its lanes from the highest down.
    let indices = |operand: usize, first: u32| match *opcode.selectors.get(operand)? {
        "" => Some((first..first + lanes).collect::<Vec<_>>()),
        selector => selector.chars().skip(1).collect::<Vec<_>>().iter().rev().map(|c| c.to_digit(2 * lanes)).collect(),
    };
    let (written, from_a, from_b) = (indices(0, 0)?, indices(1, 0)?, indices(2, lanes)?);
    if written.iter().any(|lane| *lane >= lanes) || [from_a.len(), from_b.len()] != [lanes as usize; 2] {
        return None;
    }
    let (saturates, accumulates) = (opcode.take("sat"), opcode.take("add"));
    Some(Operation::new(3, Everywhere, move |&[a, b, c, ..]| {
        let both = (b << 32) | (a & mask(32));
        written.iter().fold(c, |word, &index| {
            let exact =
                primary(left.element(both, from_a[index as usize]), right.element(both, from_b[index as usize]));
            let number = if saturates { to.clamp(exact) } else { exact };
            if accumulates {
                word.wrapping_add(number as u64)
            } else {
                Part { of_type: to, index }.merged(number, word)
            }
        })
    }))
}
