//! What instructions compute, with a file for each family.

pub mod atomic;
mod bits;
pub mod collective;
mod compare;
mod convert;
mod float;
mod integer;
mod movement;
mod opcode;
mod video;

pub use atomic::Atomic;
pub use collective::Collective;
pub use opcode::Opcode;

use super::ieee::Format;
use super::value::{Type, Value, mask};

pub const MOST_SOURCES: usize = 5;
pub type Sources = [u64; MOST_SOURCES];
pub type Compute = Box<dyn Fn(&Sources) -> Value + Send + Sync>;

/// An instruction whose results follow from its sources alone.
pub struct Operation {
    pub arity: usize,
    pub spread: Spread,
    /// One for each destination. The register cuts it to its width.
    pub results: Vec<Compute>,
    pub flag: Option<Flag>,
}

/// How an instruction uses the condition code.
pub struct Flag {
    pub is_borrow: bool,
    /// It is then the source after the last.
    pub is_read: bool,
    pub written: Option<Compute>,
}

/// For an instruction with so many sources and destinations. Takes the modifiers that it understands from `opcode`.
pub fn decode(opcode: &mut Opcode, sources: usize, destinations: usize) -> Option<Operation> {
    match opcode.name {
        "mov" | "cvta" | "isspacep" => movement::decode(opcode, sources, destinations),
        "set" | "setp" | "selp" | "slct" => compare::decode(opcode),
        "cvt" => convert::decode(opcode),
        name if name.starts_with('v') => video::decode(opcode),
        _ if opcode.types.first()?.is_float() => float::decode(opcode),
        _ => integer::decode(opcode).or_else(|| bits::decode(opcode)),
    }
}

fn compute<V: Into<Value>>(function: impl Fn(&Sources) -> V + Send + Sync + 'static) -> Compute {
    Box::new(move |sources| function(sources).into())
}

impl Operation {
    fn new<V: Into<Value>>(
        arity: usize,
        spread: Spread,
        function: impl Fn(&Sources) -> V + Send + Sync + 'static,
    ) -> Self {
        Self { arity, spread, results: vec![compute(function)], flag: None }
    }

    /// The same for each lane, if the type is packed.
    fn in_lanes(self, of_type: Type) -> Self {
        let in_lanes = |function: Compute| {
            compute(move |sources| {
                let lanes = (0..of_type.lanes).map(|lane| lane * of_type.bits);
                lanes.fold(Value::from(0u64), |packed, at| {
                    packed.with(function(&sources.map(|source| source >> at)), at, of_type.bits)
                })
            })
        };
        if of_type.lanes == 1 {
            self
        } else {
            Self { results: self.results.into_iter().map(in_lanes).collect(), ..self }
        }
    }
}

/// Which bits of a result become unspecified when some of its sources' are.
#[derive(Clone, Copy)]
pub enum Spread {
    Everywhere,
    /// A bit of the result depends on at most one bit of each of the first so many sources.
    Bitwise(usize),
    /// A bit depends only on those at or below its position, as in a sum.
    Upwards,
    /// Everywhere, but all NaNs of this type give the same.
    Float(Type),
}

impl Spread {
    pub fn apply(self, function: &Compute, values: [Value; MOST_SOURCES]) -> Value {
        let sources = values.map(|value| value.bits);
        let result = function(&sources);
        let any = values.iter().fold(0, |any, value| any | value.unspecified);
        let spread = match self {
            _ if any == 0 => 0,
            Self::Upwards => u64::MAX << any.trailing_zeros(),
            Self::Bitwise(count) if values[count..].iter().all(|value| value.unspecified == 0) => {
                let flipped = |choice: u32| {
                    let flips = |index: usize| if choice >> index & 1 == 1 { values[index].unspecified } else { 0 };
                    function(&std::array::from_fn(|index| sources[index] ^ flips(index))).bits
                };
                (1..1 << count).fold(0, |spread, choice| spread | (flipped(choice) ^ result.bits))
            }
            Self::Float(of_type) if values.iter().all(|value| is_known_but_for_nans(*value, of_type)) => 0,
            _ => u64::MAX,
        };
        Value { bits: result.bits, unspecified: result.unspecified | spread }
    }
}

fn is_known_but_for_nans(value: Value, of_type: Type) -> bool {
    let nan = Format::of(of_type).map_or(u64::MAX, Format::nan);
    (0..of_type.lanes).all(|lane| {
        let lane = value.map(|bits| (bits >> (lane * of_type.bits)) & mask(of_type.bits));
        lane.unspecified == 0 || lane.bits & !lane.unspecified & nan == nan
    })
}
