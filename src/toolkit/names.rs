//! Releases and architectures, as people spell them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};

/// What decides the language and the options that a toolkit takes. [`BuildId`](super::BuildId) names a toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<u32>> = text.trim().split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major, minor] | &[major, minor, _]) => Ok(Self { major, minor }),
            _ => anyhow::bail!("`{text}` is not a toolkit version such as 13.5"),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{}.{}", self.major, self.minor))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arch {
    pub number: u32,
    /// `a` for one chip's features, `f` for a family's.
    pub suffix: Option<char>,
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let bare =
            ["sm_", "compute_", "lto_", "sm"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let suffix = bare.chars().last().filter(|last| matches!(last, 'a' | 'f'));
        let digits = bare[..bare.len() - usize::from(suffix.is_some())].replacen('.', "", 1);
        let number = digits.parse().ok().filter(|number| (10..1000).contains(number));
        let number =
            number.with_context(|| format!("`{text}` is not an architecture such as sm_80, compute_80, 80 or 8.0"))?;
        Ok(Self { number, suffix })
    }
}

impl Arch {
    /// The nvcc option for this architecture alone. `-arch=sm_90a` would compile for plain `compute_90` as well.
    pub fn option(self) -> String {
        let name = self.to_string();
        if self.suffix.is_some() {
            format!("-gencode=arch={},code={name}", name.replace("sm", "compute"))
        } else {
            format!("-arch={name}")
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("sm_{}{}", self.number, String::from_iter(self.suffix)))
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )*};
}
stored_as_text!(Version, Arch, super::BuildId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_have_several_spellings() {
        for text in ["sm_80", "compute_80", "80", "8.0", "SM80"] {
            assert_eq!(text.parse::<Arch>().unwrap().to_string(), "sm_80");
        }
        assert_eq!("10.0a".parse::<Arch>().unwrap().to_string(), "sm_100a");
        assert!("ampere".parse::<Arch>().is_err());
    }
}
