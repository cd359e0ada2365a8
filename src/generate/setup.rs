//! What a batch of programs shares: target, architecture, flags and headers.

use anyhow::Result;
use arbitrary::Unstructured;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::rule::Need;
use super::{Class, Generator, Grammar, Options};
use crate::toolkit::{Arch, Version};

/// Context tags that the target sets.
pub(super) const BUILT_IN_CONTEXTS: [&str; 3] = ["linked", "nvrtc", "checked"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumIter)]
pub enum Target {
    Cuda,
    /// Several translation units, through nvlink.
    Linked,
    /// A whole module, straight into ptxas.
    Ptx,
    Nvrtc,
    /// A program with one right answer, on the host too.
    Defined,
    DefinedOnGpu,
    /// A PTX kernel with one right answer.
    DefinedPtx,
}

impl Target {
    /// The categories of its programs and of their flags.
    pub(super) fn roots(self) -> [&'static str; 2] {
        match self {
            Self::Cuda | Self::Nvrtc => ["program", "flags"],
            Self::Linked => ["program", "link-flags"],
            Self::Ptx => ["ptx-module", "ptx-flags"],
            Self::Defined | Self::DefinedOnGpu => ["checked-program", "checked-flags"],
            Self::DefinedPtx => ["checked-ptx", "checked-ptx-flags"],
        }
    }

    pub(super) fn weakest_class(self) -> Class {
        match self {
            Self::Defined => Class::Defined,
            Self::DefinedOnGpu | Self::DefinedPtx => Class::DefinedOnGpu,
            _ => Class::Invalid,
        }
    }

    pub(super) fn context(self) -> Option<&'static str> {
        match self {
            Self::Linked => Some("linked"),
            Self::Nvrtc => Some("nvrtc"),
            Self::Defined | Self::DefinedOnGpu => Some("checked"),
            Self::Cuda | Self::Ptx | Self::DefinedPtx => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub target: Target,
    pub toolkit: Version,
    pub arch: Arch,
    /// All but the architecture.
    pub flags: Vec<String>,
    /// The only headers that programs may include, so that they share one prelude.
    pub headers: Vec<String>,
    /// What a whole PTX module gives as its `.version`.
    pub ptx_version: String,
}

impl Setup {
    pub fn choose(
        grammar: &Grammar,
        target: Target,
        toolkit: Version,
        arch: Arch,
        bytes: &mut Unstructured,
    ) -> Result<Self> {
        let mut setup =
            Self { target, toolkit, arch, flags: Vec::new(), headers: Vec::new(), ptx_version: String::new() };
        let flags = Generator::new(grammar, &setup, &Options::default()).fragment(target.roots()[1], bytes)?;
        setup.flags = flags.split_whitespace().map(String::from).collect();
        // NVRTC has no include path here, and a header costs every program of the batch some time.
        let headers = grammar.rules.iter().flat_map(|rule| &rule.attributes.includes).unique();
        let is_wanted = target != Target::Nvrtc && target != Target::Ptx && bytes.ratio(2, 3)?;
        setup.headers = headers
            .filter(|_| is_wanted && bytes.ratio(1, 2).unwrap_or(false))
            .map(SmolStr::to_string)
            .sorted()
            .collect();
        Ok(setup)
    }

    pub fn options(&self) -> Vec<String> {
        [self.arch.option()].into_iter().chain(self.flags.iter().cloned()).collect()
    }

    pub fn include_lines(&self) -> String {
        include_lines(self.headers.iter().map(String::as_str))
    }

    pub(super) fn meets(&self, need: &Need) -> bool {
        let has_any = |flags: &[SmolStr]| flags.iter().any(|flag| self.flags.iter().any(|set| set == flag));
        match need {
            Need::Arch(ranges) => ranges.iter().any(|range| match range.start().suffix {
                Some(_) => range.contains(&self.arch),
                None => (range.start().number..=range.end().number).contains(&self.arch.number),
            }),
            Need::Toolkit(range) => range.contains(&self.toolkit),
            Need::Flag(flags) => has_any(flags),
            Need::NoFlag(flags) => !has_any(flags),
        }
    }
}

pub(super) fn include_lines<'a>(headers: impl Iterator<Item = &'a str>) -> String {
    headers.map(|header| format!("#include <{header}>\n")).collect()
}
