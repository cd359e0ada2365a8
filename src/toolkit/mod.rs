//! Finds or installs a CUDA toolkit, and asks it for its version and architectures.

mod build;
mod install;
mod locate;
mod names;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;

pub use build::{BuildId, published};
pub use install::{PINNED, install, install_line};
pub use locate::{find, find_installed, first_found, installed};
pub use names::{Arch, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    pub version: Version,
    /// Two toolkits are the same if this is.
    pub build: BuildId,
    /// Those that nvcc lists, in order.
    pub architectures: Vec<Arch>,
    root: PathBuf,
}

impl Toolkit {
    pub fn at(nvcc: &Path) -> Result<Self> {
        let nvcc = std::path::absolute(nvcc)?;
        let banner = ask(&nvcc, "--version")?;
        let Some(release) = Regex::new(r"release (\d+\.\d+), V\d+\.\d+\.(\d+)")?.captures(&banner) else {
            bail!("{} is not nvcc: its --version names no CUDA release", nvcc.display());
        };
        let architectures =
            ask(&nvcc, "--list-gpu-code")?.lines().filter_map(|line| line.parse().ok()).sorted().collect();
        let version = release[1].parse()?;
        let root = root_behind(&nvcc);
        let fingerprint = build::fingerprint(&banner, &root);
        let build = BuildId { version, number: Some(release[2].parse()?), fingerprint: Some(fingerprint) };
        Ok(Self { nvcc, version, build, architectures, root })
    }

    /// Also the variants such as `sm_90a`, which only the help text lists.
    pub fn targets(&self) -> Result<Vec<Arch>> {
        let help = ask(&self.nvcc, "--help")?;
        let pattern = Regex::new(r"'(sm_\d+[af])'")?;
        let variants = pattern.captures_iter(&help).filter_map(|found| found[1].parse().ok());
        Ok(variants
            .filter(|arch| self.supports(*arch))
            .chain(self.architectures.iter().copied())
            .sorted()
            .dedup()
            .collect())
    }

    pub fn supports(&self, arch: Arch) -> bool {
        self.architectures.iter().any(|listed| listed.number == arch.number)
    }

    /// The folder that holds the real `bin/nvcc`.
    pub fn root(&self) -> PathBuf {
        self.root.clone()
    }
}

fn root_of(nvcc: &Path) -> PathBuf {
    let nvcc = nvcc.canonicalize().unwrap_or_else(|_| nvcc.to_owned());
    nvcc.ancestors().nth(2).unwrap_or(&nvcc).to_owned()
}

/// A wrapper script may stand in front of nvcc, whose plan then says where it really is.
fn root_behind(nvcc: &Path) -> PathBuf {
    let root = root_of(nvcc);
    if root.join("bin/nvcc.profile").exists() {
        return root;
    }
    let plan = Command::new(nvcc).args(["--dryrun", "-E", "-x", "cu", "/dev/null"]).output();
    let plan = plan.map(|output| String::from_utf8_lossy(&output.stderr).into_owned()).unwrap_or_default();
    let folder = plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_="));
    folder.map_or(root, |folder| root_of(&Path::new(folder).join("nvcc")))
}

fn ask(nvcc: &Path, option: &str) -> Result<String> {
    let output = Command::new(nvcc).arg(option).output().with_context(|| format!("cannot run {}", nvcc.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} {option} failed: {}", nvcc.display(), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
