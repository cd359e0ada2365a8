//! PTX's types, and values of which some bits are unspecified.

/// The lowest `bits` bits.
pub fn mask(bits: u32) -> u64 {
    1u64.checked_shl(bits).unwrap_or(0).wrapping_sub(1)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub bits: u64,
    /// The bits that were never set, or that the manual leaves to the machine.
    pub unspecified: u64,
}

impl Value {
    pub const UNSPECIFIED: Self = Self { bits: 0, unspecified: u64::MAX };

    pub fn known(self) -> Option<u64> {
        (self.unspecified == 0).then_some(self.bits)
    }

    /// For a function that only moves, copies and clears bits.
    pub fn map(self, function: impl Fn(u64) -> u64) -> Self {
        Self { bits: function(self.bits), unspecified: function(self.unspecified) }
    }

    /// With the lowest `width` bits of `part` added at position `at`.
    pub fn with(self, part: Self, at: u32, width: u32) -> Self {
        let part = part.map(|bits| (bits & mask(width)) << at);
        Self { bits: self.bits | part.bits, unspecified: self.unspecified | part.unspecified }
    }
}

impl From<u64> for Value {
    fn from(bits: u64) -> Self {
        Self { bits, unspecified: 0 }
    }
}

impl From<i128> for Value {
    fn from(number: i128) -> Self {
        Self::from(number as u64)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::from(u64::from(truth))
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(specified: Option<T>) -> Self {
        specified.map_or(Self::UNSPECIFIED, Into::into)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float { exponent_bits: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// Of one lane.
    pub bits: u32,
    /// Two in a packed type such as `.f16x2`.
    pub lanes: u32,
}

impl Type {
    pub fn parse(name: &str) -> Option<Self> {
        let (name, lanes) = name.strip_suffix("x2").map_or((name, 1), |name| (name, 2));
        let float = |exponent_bits| Kind::Float { exponent_bits };
        let (kind, bits) = match name {
            "pred" => (Kind::Bits, 1),
            "f16" => (float(5), 16),
            "bf16" => (float(8), 16),
            "f32" => (float(8), 32),
            "f64" => (float(11), 64),
            _ => match name.split_at_checked(1)? {
                ("b", bits @ ("8" | "16" | "32" | "64")) => (Kind::Bits, bits.parse().ok()?),
                ("u", bits @ ("2" | "4" | "8" | "16" | "32" | "64")) => (Kind::Unsigned, bits.parse().ok()?),
                ("s", bits @ ("2" | "4" | "8" | "16" | "32" | "64")) => (Kind::Signed, bits.parse().ok()?),
                _ => return None,
            },
        };
        (bits * lanes <= 64).then_some(Self { kind, bits, lanes })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float { .. })
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn width(self) -> u32 {
        self.bits * self.lanes
    }

    pub fn bytes(self) -> usize {
        self.width().div_ceil(8) as usize
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, lanes: 1, ..self }
    }

    /// The integer in the lowest lane of `bits`.
    pub fn number(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.is_signed() { i128::from((bits << spare) as i64 >> spare) } else { i128::from(bits & mask(self.bits)) }
    }

    /// The integer in lane `index` of `bits`.
    pub fn element(self, bits: u64, index: u32) -> i128 {
        self.number(bits >> (index * self.bits))
    }

    pub fn clamp(self, number: i128) -> i128 {
        let half = 1i128 << (self.bits - 1);
        if self.is_signed() { number.clamp(-half, half - 1) } else { number.clamp(0, 2 * half - 1) }
    }
}
