//! A grammar rule, as the engine uses it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::toolkit::{Arch, Version};

/// An interned category or tag.
pub(super) type Symbol = u16;
/// A hash of a rule's name, which stays the same when other rules come and go.
pub type RuleKey = u32;

/// What a program made of such rules promises, strongest first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
    /// Runs with one right answer, on the host too.
    Defined,
    /// Runs with one right answer on a GPU.
    DefinedOnGpu,
    /// Must compile.
    #[default]
    Valid,
    /// Must get a diagnostic, never a crash.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// `category.name`
    pub name: String,
    pub key: RuleKey,
    pub file: SmolStr,
    pub line: usize,
    pub(super) section: usize,
    pub(super) category: Symbol,
    /// What the requested type must be, and the variable that it is bound to.
    pub(super) pattern: Option<(Option<SmolStr>, Filter)>,
    pub(super) attributes: Attributes,
    pub(super) pieces: Vec<Piece>,
    /// The fewest nodes that an expansion has, fixed texts aside.
    pub(super) size: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Attributes {
    pub weight: f32,
    pub class: Class,
    /// The tags of the type that the rule yields; none for a rule that yields text.
    pub tags: Vec<Symbol>,
    pub context: Filter,
    pub needs: Vec<Need>,
    pub includes: Vec<SmolStr>,
    /// Worth taking through the host compiler, because nvcc writes host code for it.
    pub reaches_host: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Need {
    /// Any one of these.
    Arch(Vec<RangeInclusive<Arch>>),
    Toolkit(RangeInclusive<Version>),
    Flag(Vec<SmolStr>),
    NoFlag(Vec<SmolStr>),
}

/// Holds if each term has a tag that is present, or absent where it is negated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Filter(pub Vec<Vec<(Symbol, bool)>>);

impl Filter {
    pub fn admits(&self, tags: &[Symbol]) -> bool {
        self.0.iter().all(|term| term.iter().any(|(tag, wanted)| tags.contains(tag) == *wanted))
    }
}

/// A variable, and the path through the bindings of its type: `T`, `S.F`, `S.member`.
pub(super) type Path = Vec<SmolStr>;

#[derive(Clone, Debug)]
pub(super) enum Part {
    Literal(String),
    Variable(Path),
}

pub(super) type Text = Vec<Part>;
/// Context tags to add (`true`) or remove.
pub(super) type ContextChange = Vec<(Symbol, bool)>;

#[derive(Clone, Debug)]
pub(super) enum Piece {
    Text(Text),
    /// Its result is printed, or else bound to the variable.
    Hole(Option<SmolStr>, Hole),
    Offer {
        categories: Vec<Symbol>,
        of_type: Option<Path>,
        text: Text,
    },
    Hide(Vec<Symbol>),
    Context(ContextChange),
    /// Spells a type another way in this scope, as a template's parameter does.
    Spell(Path, Text),
    /// The text up to `End` goes to file scope, ahead of the declaration being written.
    Top,
    /// The text up to `End` goes into another translation unit.
    OtherUnit,
    End,
}

#[derive(Clone, Debug)]
pub(super) enum Hole {
    Expand { category: Symbol, argument: Option<Path>, context: ContextChange, repeat: Repeat },
    Type(Filter),
    Choice(Vec<Text>),
    Number(RangeInclusive<i64>),
}

#[derive(Clone, Debug)]
pub(super) struct Repeat {
    pub count: RangeInclusive<i64>,
    /// A variable that holds the count, in place of the range.
    pub count_in: Option<Path>,
    pub separator: String,
}
