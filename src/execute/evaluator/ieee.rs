//! IEEE 754 arithmetic in any binary format and rounding direction. The CPU's has only two formats and one direction.

use std::cmp::Ordering;

use super::value::{Kind, Type, Value, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    /// `significand` without its lowest `count` bits.
    fn drop_bits(self, significand: u128, count: u32, is_negative: bool) -> u128 {
        let kept = significand.checked_shr(count).unwrap_or(0);
        let rest = significand - kept.checked_shl(count).unwrap_or(0);
        let to_half = || 1u128.checked_shl(count - 1).map_or(Ordering::Less, |half| rest.cmp(&half));
        let is_raised = match self {
            _ if rest == 0 => false,
            Self::Nearest => to_half().then((kept & 1).cmp(&0)).is_gt(),
            Self::Zero => false,
            Self::Down => is_negative,
            Self::Up => !is_negative,
        };
        kept + u128::from(is_raised)
    }
}

/// A result before it is rounded. Where it cannot be exact, its lowest bit is set, far below those of any format.
#[derive(Clone, Copy, Debug)]
pub struct Real {
    pub is_negative: bool,
    pub magnitude: Magnitude,
}

#[derive(Clone, Copy, Debug)]
pub enum Magnitude {
    Zero,
    /// A significand that is not zero, times two to this power.
    Finite(u128, i32),
    Infinite,
    Nan,
}

use Magnitude::{Finite, Infinite, Nan, Zero};

/// The same number, with its highest bit at `position`.
fn normalized(significand: u128, exponent: i32, position: u32) -> (u128, i32) {
    let shift = position - significand.ilog2();
    (significand << shift, exponent - shift as i32)
}

impl Real {
    pub const NAN: Self = Self { is_negative: false, magnitude: Nan };

    fn new(is_negative: bool, significand: u128, exponent: i32) -> Self {
        Self { is_negative, magnitude: if significand == 0 { Zero } else { Finite(significand, exponent) } }
    }

    pub fn of_integer(number: i128) -> Self {
        Self::new(number < 0, number.unsigned_abs(), 0)
    }

    pub fn is_nan(self) -> bool {
        matches!(self.magnitude, Nan)
    }

    pub fn negated(self) -> Self {
        Self { is_negative: !self.is_negative, ..self }
    }

    /// Exact for the numbers of any format.
    pub fn to_f64(self) -> f64 {
        let double = Format { bits: 64, exponent_bits: 11 };
        f64::from_bits(double.round(self, Rounding::Nearest).bits)
    }

    pub fn times(self, other: Self) -> Self {
        let magnitude = match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) | (Zero, Infinite) | (Infinite, Zero) => Nan,
            (Infinite, _) | (_, Infinite) => Infinite,
            (Zero, _) | (_, Zero) => Zero,
            (Finite(a, i), Finite(b, j)) => Finite(a * b, i + j),
        };
        Self { is_negative: self.is_negative != other.is_negative, magnitude }
    }

    pub fn over(self, other: Self) -> Self {
        let magnitude = match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) | (Zero, Zero) | (Infinite, Infinite) => Nan,
            (Infinite, _) | (_, Zero) => Infinite,
            (Zero, _) | (_, Infinite) => Zero,
            (Finite(a, i), Finite(b, j)) => {
                let (a, i) = normalized(a, i, 125);
                Finite((a / b) | u128::from(a % b != 0), i - j)
            }
        };
        Self { is_negative: self.is_negative != other.is_negative, magnitude }
    }

    /// The direction decides only the sign of a zero.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let is_difference = self.is_negative != other.is_negative;
        let cancelled = Self { is_negative: rounding == Rounding::Down, magnitude: Zero };
        match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) => Self::NAN,
            (Infinite, Infinite) if is_difference => Self::NAN,
            (Zero, Zero) if is_difference => cancelled,
            (Infinite, _) | (_, Zero) => self,
            (Zero, _) | (_, Infinite) => other,
            (Finite(a, i), Finite(b, j)) => {
                let ((a, i), (b, j)) = (normalized(a, i, 125), normalized(b, j, 125));
                match (i, a).cmp(&(j, b)) {
                    Ordering::Less => other.plus(self, rounding),
                    Ordering::Equal if is_difference => cancelled,
                    _ => {
                        let shift = i.abs_diff(j).min(127);
                        let b = (b >> shift) | u128::from(b.trailing_zeros() < shift);
                        Self::new(self.is_negative, if is_difference { a - b } else { a + b }, i)
                    }
                }
            }
        }
    }

    pub fn square_root(self) -> Self {
        match self.magnitude {
            Zero => self,
            _ if self.is_negative => Self::NAN,
            Finite(a, i) => {
                let (a, i) = normalized(a, i, 125);
                let (a, i) = if i % 2 == 0 { (a, i) } else { (a << 1, i - 1) };
                let root = a.isqrt();
                Self::new(false, root | u128::from(root * root != a), i / 2)
            }
            _ => self,
        }
    }

    pub fn integral(self, rounding: Rounding) -> Self {
        match self.magnitude {
            Finite(a, i) if i < 0 => {
                Self::new(self.is_negative, rounding.drop_bits(a, i.unsigned_abs(), self.is_negative), 0)
            }
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub bits: u32,
    exponent_bits: u32,
}

impl Format {
    /// That of one lane.
    pub fn of(of_type: Type) -> Option<Self> {
        let Kind::Float { exponent_bits } = of_type.kind else { return None };
        Some(Self { bits: of_type.bits, exponent_bits })
    }

    fn fraction_bits(self) -> u32 {
        self.bits - 1 - self.exponent_bits
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    pub fn infinity(self) -> u64 {
        mask(self.exponent_bits) << self.fraction_bits()
    }

    pub fn least_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    /// The bits that every quiet NaN has.
    pub fn nan(self) -> u64 {
        self.infinity() | (self.least_normal() >> 1)
    }

    /// That of a subnormal number's lowest bit.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits() as i32
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..self.least_normal()).contains(&(bits & (self.sign() - 1)))
    }

    pub fn decode(self, bits: u64) -> Real {
        let (is_negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let steps = (magnitude >> self.fraction_bits()).saturating_sub(1);
        let significand = magnitude - (steps << self.fraction_bits());
        match magnitude.cmp(&self.infinity()) {
            Ordering::Less => Real::new(is_negative, significand.into(), self.least_exponent() + steps as i32),
            Ordering::Equal => Real { is_negative, magnitude: Infinite },
            Ordering::Greater => Real::NAN,
        }
    }

    /// The sign and payload of a NaN are unspecified.
    pub fn round(self, real: Real, rounding: Rounding) -> Value {
        let magnitude = match real.magnitude {
            Nan => return Value { bits: self.nan(), unspecified: mask(self.bits) & !self.nan() },
            Zero => 0,
            Infinite => self.infinity(),
            Finite(significand, exponent) => {
                let (significand, exponent) = normalized(significand, exponent, 127);
                let lowest = (exponent + 127 - self.fraction_bits() as i32).max(self.least_exponent());
                let kept = rounding.drop_bits(significand, lowest.abs_diff(exponent), real.is_negative);
                let encoded = (u128::from(lowest.abs_diff(self.least_exponent())) << self.fraction_bits()) + kept;
                // A number that is too large becomes infinite unless the direction is towards zero.
                let reaches_infinity = rounding.drop_bits(0b11, 2, real.is_negative) == 1;
                encoded.min((self.infinity() - u64::from(!reaches_infinity)).into()) as u64
            }
        };
        (magnitude | if real.is_negative { self.sign() } else { 0 }).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_to_nearest_agrees_with_the_cpu() {
        let [single, double] = ["f32", "f64"].map(|name| Format::of(Type::parse(name).unwrap()).unwrap());
        let edges = [0.0, -0.0, 1.0, -1.0, f64::MAX, f64::MIN_POSITIVE, 5e-324, 1e-40, f64::INFINITY, f64::NAN];
        let number = |seed: u64| {
            let random = xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes());
            match random % 3 {
                0 => edges[(random >> 8) as usize % edges.len()],
                1 => f64::from_bits(random),
                _ => f64::from((random >> 32) as i32) / 3.0,
            }
        };
        for seed in 0..20_000 {
            let [a, b, c] = [0, 1, 2].map(|index| number(3 * seed + index));
            let [x, y, z] = [a, b, c].map(|number| double.decode(number.to_bits()));
            let pairs = [
                (x.plus(y, Rounding::Nearest), a + b),
                (x.times(y), a * b),
                (x.over(y), a / b),
                (x.times(y).plus(z, Rounding::Nearest), a.mul_add(b, c)),
                (x.times(y).plus(double.decode((-a * b).to_bits()), Rounding::Nearest), a.mul_add(b, -a * b)),
                (x.square_root(), a.sqrt()),
                (x.integral(Rounding::Nearest), a.round_ties_even()),
                (x.integral(Rounding::Down), a.floor()),
                (single.decode(single.round(x, Rounding::Nearest).bits), f64::from(a as f32)),
            ];
            for (index, (real, native)) in pairs.into_iter().enumerate() {
                let bits = double.round(real, Rounding::Nearest).known();
                assert_eq!(bits, (!native.is_nan()).then(|| native.to_bits()), "{index}: {a:e} {b:e} {c:e}");
            }
        }
    }
}
