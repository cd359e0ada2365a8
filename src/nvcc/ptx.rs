//! A PTX module names the release and the architecture that it is for. To try it on others, these must follow.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::{Case, Driver};
use crate::process::Cache;
use crate::syntax::{Language, Source};
use crate::toolkit::{Arch, BuildId, Version};

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[^/\n]*?\.version\s+(\d+\.\d+)").expect("a valid pattern"));
static TARGET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[^/\n]*?\.target\s+(sm_\w+)").expect("a valid pattern"));

impl Driver<'_> {
    /// The newest that the toolkit takes, which is the one that it writes.
    pub fn ptx_version(self) -> Result<Version> {
        static KNOWN: LazyLock<Cache<BuildId, Version>> = LazyLock::new(|| Cache::new(64));
        let ask = || {
            let runner = self.runner.with_limits(Default::default());
            let compiled =
                Driver { runner: &runner, ..self }.compile(&Case::new(vec![Source::new("empty.cu", "")], ["-ptx"]))?;
            let version = compiled.ptx.as_deref().and_then(|ptx| VERSION.captures(ptx));
            version.with_context(|| format!("nvcc wrote no PTX for an empty file:\n{}", compiled.output))?[1].parse()
        };
        Ok(*KNOWN.get(self.toolkit.build, ask)?)
    }

    /// The same, if the case has a PTX source.
    pub fn ptx_version_for(self, case: &Case) -> Result<Option<Version>> {
        case.sources.iter().any(|source| source.language() == Language::Ptx).then(|| self.ptx_version()).transpose()
    }
}

impl Case {
    /// With PTX sources whose `.version` is at most `newest`, and whose `.target` the recipe's architecture takes.
    pub fn retargeted(mut self, newest: Option<Version>) -> Self {
        let Some(newest) = newest else { return self };
        let arch = self.recipe.steps.first().and_then(|step| step.architectures().last().copied());
        for source in self.sources.iter_mut().filter(|source| source.language() == Language::Ptx) {
            source.text = retargeted(&source.text, newest, arch);
        }
        self
    }
}

/// Changes no more than it must, since the meaning of some instructions depends on both directives.
fn retargeted(ptx: &str, newest: Version, arch: Option<Arch>) -> String {
    let mut ptx = ptx.to_owned();
    let mut needs_newest = false;
    let target = TARGET.captures(&ptx).and_then(|found| found.get(1));
    if let (Some(target), Some(arch)) = (target, arch)
        && let Ok(own) = target.as_str().parse::<Arch>()
        && (own.number > arch.number || own.suffix.is_some() && own != arch)
    {
        // Which version first had an architecture is not in the order of their numbers.
        needs_newest = true;
        ptx.replace_range(target.range(), &arch.to_string());
    }
    if let Some(version) = VERSION.captures(&ptx).and_then(|found| found.get(1))
        && version.as_str().parse().is_ok_and(|own: Version| own > newest || needs_newest)
    {
        ptx.replace_range(version.range(), &newest.to_string());
    }
    ptx
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_would_be_refused_is_changed() {
        let module =
            |version: &str, target: &str| format!("// .version 1.0\n.version {version} .target {target}, debug\n");
        for (own, newest, arch, expected) in [
            (("8.0", "sm_80"), "9.0", "sm_100", ("8.0", "sm_80")),
            (("9.0", "sm_80"), "8.4", "sm_80", ("8.4", "sm_80")),
            (("8.0", "sm_90"), "9.0", "sm_88", ("9.0", "sm_88")),
            (("8.0", "sm_90a"), "9.0", "sm_100a", ("9.0", "sm_100a")),
            (("8.0", "sm_90a"), "9.0", "sm_90a", ("8.0", "sm_90a")),
        ] {
            let adjusted = super::retargeted(&module(own.0, own.1), newest.parse().unwrap(), arch.parse().ok());
            assert_eq!(adjusted, module(expected.0, expected.1));
        }
    }
}
