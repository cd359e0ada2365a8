//! Finds or installs a CUDA toolkit, and asks it for its version and architectures.

mod install;
mod locate;
mod names;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;

pub use install::{PINNED, install, install_line};
pub use locate::{find, find_installed, installed};
pub use names::{Arch, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    pub version: Version,
    /// With the patch number, as in `13.5.79`.
    pub build: String,
    /// Those that nvcc lists, in order.
    pub architectures: Vec<Arch>,
}

impl Toolkit {
    pub fn at(nvcc: &Path) -> Result<Self> {
        let nvcc = std::path::absolute(nvcc)?;
        let banner = ask(&nvcc, "--version")?;
        let Some(release) = Regex::new(r"release (\d+\.\d+), V([\d.]+)")?.captures(&banner) else {
            bail!("{} is not nvcc: its --version names no CUDA release", nvcc.display());
        };
        let architectures =
            ask(&nvcc, "--list-gpu-code")?.lines().filter_map(|line| line.parse().ok()).sorted().collect();
        Ok(Self { version: release[1].parse()?, build: release[2].to_owned(), architectures, nvcc })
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

    /// The folder that holds `bin/nvcc`.
    pub fn root(&self) -> PathBuf {
        let nvcc = self.nvcc.canonicalize().unwrap_or_else(|_| self.nvcc.clone());
        nvcc.ancestors().nth(2).unwrap_or(&nvcc).to_owned()
    }
}

fn ask(nvcc: &Path, option: &str) -> Result<String> {
    let output = Command::new(nvcc).arg(option).output().with_context(|| format!("cannot run {}", nvcc.display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} {option} failed: {}", nvcc.display(), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
