//! Barriers, and the instructions in which the threads of a warp exchange values.

use itertools::Itertools;

use super::{Opcode, atomic};
use crate::execute::evaluator::value::{Type, Value, mask};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The last source is the mask of members.
    Warp,
    /// The first source is the barrier's number.
    Block,
}

/// A thread that takes part.
pub struct Member {
    /// In the warp or block.
    pub index: usize,
    pub sources: Vec<Value>,
}

type Results = Box<dyn Fn(&Member, &[Member]) -> [Value; 2] + Send + Sync>;

pub struct Collective {
    /// Threads meet at instructions with the same one.
    pub opcode: String,
    pub scope: Scope,
    pub arity: usize,
    pub has_result: bool,
    /// For one member among all.
    pub results: Results,
}

pub fn decode(opcode: &mut Opcode, text: &str) -> Option<Collective> {
    let is_barrier = opcode.name.starts_with("bar");
    let scope = if is_barrier && !opcode.take("warp") { Scope::Block } else { Scope::Warp };
    opcode.take("cta");
    opcode.take("aligned");
    let has_result = opcode.take_any(&["sync", "red"])? == "red" || !is_barrier;
    let (arity, results): (_, Results) = match opcode.name {
        _ if !has_result => (1, Box::new(|_, _| [Value::UNSPECIFIED; 2])),
        "shfl" => (4, shuffle(opcode)?),
        "match" => (2, matching(opcode)?),
        "redux" => {
            let [of_type] = opcode.types().filter(|[of_type]| !of_type.is_float())?;
            let (_, function) = atomic::commutative(opcode)?;
            (2, over_all(0, of_type, move |_, all| [all.iter().map(|one| one.1).reduce(function).unwrap_or(0), 0]))
        }
        _ => (2, vote(opcode, usize::from(is_barrier))?),
    };
    Some(Collective { opcode: text.into(), scope, arity, has_result, results })
}

/// From one source of each member: the member's own, and each one's index and number.
fn over_all(
    source: usize,
    of_type: Type,
    results: impl Fn(i128, &[(usize, i128)]) -> [i128; 2] + Send + Sync + 'static,
) -> Results {
    Box::new(move |own, members| {
        let number = |member: &Member| member.sources[source].known().map(|bits| of_type.number(bits));
        let all: Option<Vec<_>> = members.iter().map(|member| Some((member.index, number(member)?))).collect();
        number(own).zip(all).map_or([Value::UNSPECIFIED; 2], |(own, all)| results(own, &all).map(Value::from))
    })
}

/// The mask of the lanes that have this number.
fn lanes_with(wanted: i128, all: &[(usize, i128)]) -> i128 {
    all.iter().filter(|(_, number)| *number == wanted).fold(0, |lanes, (lane, _)| lanes | (1 << (lane % 32)))
}

fn vote(opcode: &mut Opcode, source: usize) -> Option<Results> {
    let question = opcode.take_any(&["all", "and", "any", "or", "uni", "ballot", "popc"])?;
    Some(over_all(source, Type::parse("pred")?, move |_, all| {
        let ayes = all.iter().filter(|(_, vote)| *vote == 1).count();
        let answer = match question {
            "all" | "and" => (ayes == all.len()).into(),
            "any" | "or" => (ayes > 0).into(),
            "uni" => (ayes == 0 || ayes == all.len()).into(),
            "ballot" => lanes_with(1, all),
            _ => ayes as i128,
        };
        [answer, 0]
    }))
}

fn matching(opcode: &mut Opcode) -> Option<Results> {
    let ([of_type], is_any) = (opcode.types()?, opcode.take_any(&["any", "all"])? == "any");
    Some(over_all(0, of_type, move |own, all| {
        let are_equal = all.iter().map(|(_, number)| number).all_equal();
        [if is_any || are_equal { lanes_with(own, all) } else { 0 }, are_equal.into()]
    }))
}

fn shuffle(opcode: &mut Opcode) -> Option<Results> {
    let mode = opcode.take_any(&["up", "down", "bfly", "idx"])?;
    Some(Box::new(move |own, members| {
        let Some((b, c)) = own.sources[1].known().zip(own.sources[2].known()) else { return [Value::UNSPECIFIED; 2] };
        let [operand, clamp, segment] = [b, c, c >> 8].map(|bits| (bits & mask(5)) as i64);
        let lane = own.index as i64;
        let bound = (lane & segment) | (clamp & !segment);
        let other = match mode {
            "up" => lane - operand,
            "down" => lane + operand,
            "bfly" => lane ^ operand,
            _ => (lane & segment) | (operand & !segment),
        };
        let is_in_range = if mode == "up" { other >= bound } else { other <= bound };
        let from = members.iter().find(|member| member.index as i64 == if is_in_range { other } else { lane });
        [from.map(|from| from.sources[0]).into(), is_in_range.into()]
    }))
}
