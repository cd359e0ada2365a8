//! What `atom` and `red` do to an integer in memory.

use super::Opcode;
use crate::execute::evaluator::memory::Access;

type Function = fn(i128, i128) -> i128;
type Update = Box<dyn Fn(u64, &[u64]) -> i128 + Send + Sync>;

pub struct Atomic {
    pub bytes: usize,
    pub access: Access,
    /// From the old content and the operands.
    pub update: Update,
}

const COMMUTATIVE: [&str; 6] = ["add", "min", "max", "and", "or", "xor"];

/// One of `COMMUTATIVE`, with its position there.
pub fn commutative(opcode: &mut Opcode) -> Option<(usize, Function)> {
    let functions = [|a, b| a + b, i128::min, i128::max, |a, b| a & b, |a, b| a | b, |a, b| a ^ b];
    let index = opcode.take_with(|modifier| COMMUTATIVE.iter().position(|name| *name == modifier))?;
    Some((index, functions[index]))
}

pub fn decode(opcode: &mut Opcode, operands: usize) -> Option<Atomic> {
    let [of_type] = opcode.types().filter(|[of_type]| !of_type.is_float() && of_type.lanes == 1)?;
    let (bytes, n) = (of_type.bytes(), move |bits| of_type.number(bits));
    if opcode.take("cas") {
        let update: Update = Box::new(move |old, with| n(if n(old) == n(with[0]) { with[1] } else { old }));
        return (operands == 2).then_some(Atomic { bytes, access: Access::Write, update });
    }
    let (access, function): (_, Function) = match opcode.take_any(&["exch", "inc", "dec"]) {
        Some("exch") => (Access::Write, |_, new| new),
        Some("inc") => (Access::Write, |old, limit| if old >= limit { 0 } else { old + 1 }),
        Some(_) => (Access::Write, |old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        None => {
            let (index, function) = commutative(opcode)?;
            // Only the same operation on the same type commutes with it.
            let key = u64::from_le_bytes([index as u8, bytes as u8, of_type.is_signed().into(), 0, 0, 0, 0, 0]);
            (Access::Commutative(key), function)
        }
    };
    (operands == 1).then(|| Atomic { bytes, access, update: Box::new(move |old, with| function(n(old), n(with[0]))) })
}
