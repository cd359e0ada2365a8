//! Logic, shifts, fields and permutations.

use super::Spread::{Bitwise, Everywhere};
use super::{Opcode, Operation, Sources, compare, compute};
use crate::execute::evaluator::value::{Type, mask};

pub fn decode(opcode: &mut Opcode) -> Option<Operation> {
    let [of_type] = opcode.types().filter(|[of_type]| of_type.lanes == 1)?;
    let (width, all) = (of_type.bits, mask(of_type.bits));
    let amount = move |bits: u64| (bits as u32).min(width);
    Some(match opcode.name {
        "and" => Operation::new(2, Bitwise(2), |&[a, b, ..]| a & b),
        "or" => Operation::new(2, Bitwise(2), |&[a, b, ..]| a | b),
        "xor" => Operation::new(2, Bitwise(2), |&[a, b, ..]| a ^ b),
        "not" => Operation::new(1, Bitwise(1), |&[a, ..]| !a),
        "cnot" => Operation::new(1, Everywhere, move |&[a, ..]| a & all == 0),
        "lop3" => lookup(opcode),
        "shl" => Operation::new(2, Bitwise(1), move |&[a, b, ..]| i128::from(a) << amount(b)),
        "shr" => Operation::new(2, Bitwise(1), move |&[a, b, ..]| of_type.number(a) >> amount(b)),
        "shf" => {
            let (is_left, count) = (opcode.take_any(&["l", "r"])? == "l", shift_count(opcode)?);
            Operation::new(3, Bitwise(2), move |&[a, b, c, ..]| {
                pair(a, b) >> if is_left { 32 - count(c) } else { count(c) }
            })
        }
        "popc" => Operation::new(1, Everywhere, move |&[a, ..]| u64::from((a & all).count_ones())),
        "clz" => Operation::new(1, Everywhere, move |&[a, ..]| u64::from((a & all).leading_zeros() - (64 - width))),
        "brev" => Operation::new(1, Bitwise(1), move |&[a, ..]| a.reverse_bits() >> (64 - width)),
        "bfind" => {
            let is_amount = opcode.take("shiftamt");
            Operation::new(1, Everywhere, move |&[a, ..]| {
                let highest = of_type.number(a).max(!of_type.number(a)).checked_ilog2();
                highest.map_or(u64::MAX, |at| u64::from(if is_amount { width - 1 - at } else { at }))
            })
        }
        "fns" => Operation::new(3, Everywhere, |&[a, b, c, ..]| nth_set_bit(a, b as u32, c as i32)),
        "bfe" => Operation::new(3, Bitwise(1), move |&[a, b, c, ..]| {
            let (at, length) = (amount(field_operand(b)?), amount(field_operand(c)?));
            Some(lowest(of_type, (of_type.number(a) >> at) as u64, length))
        }),
        "bfi" => Operation::new(4, Bitwise(2), move |&[a, b, c, d, _]| {
            let (at, length) = (amount(field_operand(c)?), amount(field_operand(d)?));
            let field = i128::from(mask(length)) << at;
            Some((i128::from(b) & !field) | ((i128::from(a) << at) & field))
        }),
        "bmsk" => {
            let count = shift_count(opcode)?;
            Operation::new(2, Everywhere, move |&[a, b, ..]| mask(count(b)) << count(a))
        }
        "szext" => {
            let count = shift_count(opcode)?;
            Operation::new(2, Bitwise(1), move |&[a, b, ..]| lowest(of_type, a, count(b)))
        }
        "prmt" => permute(opcode),
        _ => return None,
    })
}

fn pair(low: u64, high: u64) -> u64 {
    (high << 32) | (low & mask(32))
}

/// So many bits, extended as the type says.
fn lowest(of_type: Type, bits: u64, count: u32) -> i128 {
    if count == 0 { 0 } else { of_type.with_bits(count).number(bits) }
}

/// The manual restricts a field's position and length to this range.
fn field_operand(bits: u64) -> Option<u64> {
    u8::try_from(bits as u32).ok().map(u64::from)
}

pub fn shift_count(opcode: &mut Opcode) -> Option<fn(u64) -> u32> {
    Some(match opcode.take_any(&["clamp", "wrap"])? {
        "clamp" => |bits| (bits as u32).min(32),
        _ => |bits| bits as u32 % 32,
    })
}

fn lookup(opcode: &mut Opcode) -> Operation {
    let result = |&[a, b, c, table, _]: &Sources| {
        let matching = |source: u64, is_set: u64| if is_set == 0 { !source } else { source };
        let rows = (0..8).filter(|row| table >> row & 1 == 1);
        rows.fold(0, |sum, row| sum | (matching(a, row & 4) & matching(b, row & 2) & matching(c, row & 1))) & mask(32)
    };
    let Some(combine) = compare::combiner(opcode) else { return Operation::new(4, Bitwise(3), result) };
    let mut operation = Operation::new(5, Everywhere, result);
    operation.results.push(compute(move |sources| combine(result(sources) != 0, sources[4] != 0)));
    operation
}

fn nth_set_bit(bits: u64, base: u32, offset: i32) -> Option<u64> {
    let is_set = |at: &u32| bits >> at & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => return None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    Some(found.unwrap_or(u32::MAX).into())
}

fn permute(opcode: &mut Opcode) -> Operation {
    // From the control and the place in the result. With 8 added, a byte's sign is taken in place of the byte.
    let selector: fn(u64, u64) -> u64 = match opcode.take_any(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]) {
        Some("f4e") => |control, place| control % 4 + place,
        Some("b4e") => |control, place| (control % 4 + 8 - place) % 8,
        Some("rc8") => |control, _| control % 4,
        Some("ecl") => |control, place| place.max(control % 4),
        Some("ecr") => |control, place| place.min(control % 4),
        Some(_) => |control, place| control % 2 * 2 + place % 2,
        None => |control, place| (control >> (4 * place)) % 16,
    };
    Operation::new(3, Bitwise(2), move |&[a, b, c, ..]| {
        let byte = |place| {
            let selected = selector(c, place);
            let byte = (pair(a, b) >> (selected % 8 * 8)) as i8;
            (if selected < 8 { byte } else { byte >> 7 }) as u8
        };
        u64::from(u32::from_le_bytes([0, 1, 2, 3].map(byte)))
    })
}
