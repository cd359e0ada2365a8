//! Where toolkits are looked for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::install::{PINNED, cached, cached_versions, install};
use super::{Toolkit, Version};

/// The toolkit that a version or path names, or without one the first found. Installs it if need be.
pub fn find(wanted: Option<&str>) -> Result<Toolkit> {
    let Some(wanted) = wanted else {
        return system()
            .into_iter()
            .chain(cached(PINNED))
            .chain(in_cache())
            .next()
            .map_or_else(|| install(PINNED), |nvcc| Toolkit::at(&nvcc));
    };
    if let Ok(version) = wanted.parse() {
        return find_installed(version).map_or_else(|| install(version), Ok);
    }
    let path = Path::new(wanted);
    let nvcc = if path.is_dir() { path.join("bin/nvcc") } else { path.to_owned() };
    let nvcc = which::which(nvcc)
        .ok()
        .with_context(|| format!("`{wanted}` is neither a version such as 13.5 nor the path of an nvcc"))?;
    Toolkit::at(&nvcc)
}

pub fn find_installed(version: Version) -> Option<Toolkit> {
    let candidates = cached(version).into_iter().chain(system());
    candidates.filter_map(|nvcc| Toolkit::at(&nvcc).ok()).find(|toolkit| toolkit.version == version)
}

/// One for each release, oldest first.
pub fn installed() -> Vec<Toolkit> {
    let candidates: Vec<PathBuf> = system().into_iter().chain(in_cache()).collect();
    let toolkits: Vec<Toolkit> = std::thread::scope(|scope| {
        let probes: Vec<_> = candidates.iter().map(|nvcc| scope.spawn(|| Toolkit::at(nvcc))).collect();
        probes.into_iter().filter_map(|probe| probe.join().ok()?.ok()).collect()
    });
    toolkits.into_iter().unique_by(|toolkit| toolkit.version).sorted_by_key(|toolkit| toolkit.version).collect()
}

fn in_cache() -> impl Iterator<Item = PathBuf> {
    cached_versions().into_iter().rev().filter_map(cached)
}

fn system() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(std::env::var_os)
        .map(|home| Path::new(&home).join("bin/nvcc"));
    let usual = ["/usr/local", "/opt"].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let usual = usual
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("cuda"))
        .map(|entry| entry.path().join("bin/nvcc"));
    named.chain(which::which("nvcc")).chain(usual.sorted()).filter(|nvcc| nvcc.is_file()).collect()
}
