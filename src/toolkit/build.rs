//! A toolkit's identity, which is its build: nightly builds share a version, and patch releases share a release.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use memmap2::Mmap;
use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Version;

/// NVIDIA numbers the patch releases of a version from 0, and the builds of its nvcc from far above this.
const LAST_PATCH: u32 = 9;
/// For each version, the build of nvcc in its patch releases 0, 1 and so on, as the `cuda-toolkit` package pins them.
/// Later releases can be installed without being listed here.
const PATCH_RELEASES: [(u32, u32, &[Option<u32>]); 15] = [
    (12, 0, &[Some(76), Some(140)]),
    (12, 1, &[Some(66), Some(105)]),
    (12, 2, &[Some(91), Some(128), Some(140)]),
    (12, 3, &[Some(52), Some(103), Some(107)]),
    (12, 4, &[Some(99), Some(131)]),
    (12, 5, &[Some(40), Some(82)]),
    (12, 6, &[Some(20), Some(68), Some(77), Some(85)]),
    (12, 8, &[Some(61), Some(93), Some(93)]),
    (12, 9, &[Some(41), Some(86), Some(86)]),
    (13, 0, &[Some(48), Some(88), Some(88), Some(88)]),
    (13, 1, &[Some(80), Some(115), Some(115)]),
    (13, 2, &[Some(51), Some(78), Some(86)]),
    (13, 3, &[Some(33), Some(73)]),
    (13, 4, &[None, Some(59), Some(92), Some(92)]),
    (13, 5, &[Some(37), Some(79)]),
];
/// The programs that can fail, relative to the toolkit's root.
const TOOLS: [&str; 5] = ["bin/cudafe++", "nvvm/bin/cicc", "bin/ptxas", "bin/nvlink", "bin/fatbinary"];

/// The releases that can be installed and that this ciccada knows of, oldest first.
pub fn published() -> impl Iterator<Item = Version> {
    PATCH_RELEASES.iter().map(|&(major, minor, _)| Version { major, minor })
}

/// The name of one build, such as `13.5.79+4be1a2`. Users and older records may give less of it: a version (`13.5`),
/// a patch release (`13.5.1`), or what `nvcc --version` prints (`13.5.79`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BuildId {
    pub version: Version,
    pub number: Option<u32>,
    /// Of the code of its tools, which tells apart builds whose nvcc prints the same.
    pub fingerprint: Option<u32>,
}

impl BuildId {
    /// Whether `build` is one of those that this name can mean.
    pub fn covers(self, build: Self) -> bool {
        self.version == build.version
            && self.number.is_none_or(|_| self.nvcc_number() == build.nvcc_number())
            && self.fingerprint.is_none_or(|own| Some(own) == build.fingerprint)
    }

    /// As far as their names tell. Builds that differ only in their fingerprints have no order.
    pub fn is_older_than(self, other: Self) -> bool {
        match (self.patch().zip(other.patch()), self.nvcc_number().zip(other.nvcc_number())) {
            _ if self.version != other.version => self.version < other.version,
            (_, Some((own, other))) | (Some((own, other)), None) => own < other,
            (None, None) => false,
        }
    }

    /// The last part of a name such as `13.5.1`.
    pub(super) fn patch(self) -> Option<u32> {
        self.number.filter(|number| *number <= LAST_PATCH)
    }

    /// The last part of what `nvcc --version` prints, if the name tells it.
    pub(super) fn nvcc_number(self) -> Option<u32> {
        let Some(patch) = self.patch().filter(|_| self.fingerprint.is_none()) else { return self.number };
        *self.published_numbers().get(patch as usize)?
    }

    /// The last patch release with this build of nvcc.
    pub(super) fn published_patch(self) -> Option<usize> {
        self.published_numbers().iter().rposition(|number| number.is_some() && *number == self.number)
    }

    fn published_numbers(self) -> &'static [Option<u32>] {
        let row =
            PATCH_RELEASES.iter().find(|(major, minor, _)| self.version == Version { major: *major, minor: *minor });
        row.map_or(&[], |(_, _, numbers)| numbers)
    }
}

impl From<Version> for BuildId {
    fn from(version: Version) -> Self {
        Self { version, number: None, fingerprint: None }
    }
}

impl FromStr for BuildId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (numbers, fingerprint) = match text.trim().split_once('+') {
                Some((numbers, digits)) => (numbers, Some(u32::from_str_radix(digits, 16).ok()?)),
                None => (text.trim(), None),
            };
            let number = numbers.split('.').nth(2).map(str::parse).transpose().ok()?;
            let build = Self { version: numbers.parse().ok()?, number, fingerprint };
            (number.is_some() || fingerprint.is_none()).then_some(build)
        };
        parse().with_context(|| format!("`{text}` is not a toolkit version such as 13.5, 13.5.1 or 13.5.79"))
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let number = self.number.map(|number| format!(".{number}")).unwrap_or_default();
        let fingerprint = self.fingerprint.map(|fingerprint| format!("+{fingerprint:06x}")).unwrap_or_default();
        out.pad(&format!("{}{number}{fingerprint}", self.version))
    }
}

/// Of nvcc's own account of its build and of the tools under `root`. It is the same wherever a build is installed,
/// and in its pip and conda packages, although conda rewrites the programs' headers.
pub(super) fn fingerprint(banner: &str, root: &Path) -> u32 {
    let mut hasher = Xxh3::new();
    banner.lines().filter(|line| line.starts_with("Build ")).for_each(|line| hasher.update(line.as_bytes()));
    for file in TOOLS.iter().filter_map(|tool| File::open(root.join(tool)).ok()) {
        // SAFETY: installers replace programs without writing into them.
        let Ok(bytes) = (unsafe { Mmap::map(&file) }) else { continue };
        let Ok(program) = object::File::parse(&*bytes) else {
            hasher.update(&bytes);
            continue;
        };
        // The index of the unwind tables gives the address of every function, so it changes whenever code moves.
        // Reading it takes a hundredth of the time that reading the code would.
        let index = program.section_by_name(".eh_frame_hdr").and_then(|section| section.data().ok());
        hasher.update(index.unwrap_or(&bytes));
        for section in [".text", ".rodata"].iter().filter_map(|name| program.section_by_name(name)) {
            hasher.update(&section.size().to_le_bytes());
        }
    }
    (hasher.digest() >> 40) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(name: &str) -> BuildId {
        name.parse().unwrap()
    }

    #[test]
    fn a_name_covers_only_the_builds_that_it_can_mean() {
        let installed = build("13.5.79+0be1a2");
        assert_eq!(installed.to_string(), "13.5.79+0be1a2");
        for name in ["13.5", "13.5.1", "13.5.79", "13.5.79+0be1a2"] {
            assert!(build(name).covers(installed), "{name}");
        }
        for name in ["13.0", "13.5.0", "13.5.7", "13.5.37", "13.5.79+0be1a3"] {
            assert!(!build(name).covers(installed), "{name}");
        }
        assert!(["13", "13.5+1", "13.5.x", "13.5.1.2", "13.5.79+"].iter().all(|text| text.parse::<BuildId>().is_err()));
    }

    #[test]
    fn patch_releases_and_builds_have_one_order() {
        for (older, newer) in
            [("12.9.86", "13.0"), ("13.5.0", "13.5.79+1"), ("13.5.37", "13.5.1"), ("14.0.0", "14.0.1")]
        {
            assert!(build(older).is_older_than(build(newer)) && !build(newer).is_older_than(build(older)), "{older}");
        }
        for (one, other) in [("13.5", "13.5.79"), ("13.5.1", "13.5.79"), ("13.5.79+1", "13.5.79+2")] {
            assert!(!build(one).is_older_than(build(other)) && !build(other).is_older_than(build(one)), "{one}");
        }
    }
}
