//! Where toolkits are looked for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::install::{PINNED, cached, cached_names, install};
use super::{BuildId, Toolkit};

/// The toolkit that a version, a build or a path names, or without one the first found. Installs it if need be.
pub fn find(wanted: Option<&str>) -> Result<Toolkit> {
    let Some(wanted) = wanted else {
        return system()
            .into_iter()
            .chain(cached(PINNED.into()))
            .chain(in_cache())
            .next()
            .map_or_else(|| install(PINNED.into()), |nvcc| Toolkit::at(&nvcc));
    };
    if let Ok(name) = wanted.parse() {
        return find_installed(name).map_or_else(|| install(name), Ok);
    }
    let path = Path::new(wanted);
    let nvcc = if path.is_dir() { path.join("bin/nvcc") } else { path.to_owned() };
    let nvcc = which::which(nvcc)
        .ok()
        .with_context(|| format!("`{wanted}` is neither a version such as 13.5 nor the path of an nvcc"))?;
    Toolkit::at(&nvcc)
}

/// The one that was installed under this name, or else the first whose build it covers.
pub fn find_installed(name: BuildId) -> Option<Toolkit> {
    let probe = |nvcc: PathBuf| Toolkit::at(&nvcc).ok();
    cached(name).and_then(probe).or_else(|| {
        let of_version = cached_names().into_iter().rev().filter(|other| other.version == name.version);
        let candidates = system().into_iter().chain(of_version.filter_map(cached));
        candidates.filter_map(probe).find(|toolkit| name.covers(toolkit.build))
    })
}

/// One for each build, oldest first.
pub fn installed() -> Vec<Toolkit> {
    let candidates: Vec<PathBuf> = system().into_iter().chain(in_cache()).collect();
    let toolkits: Vec<Toolkit> = std::thread::scope(|scope| {
        let probes: Vec<_> = candidates.iter().map(|nvcc| scope.spawn(|| Toolkit::at(nvcc))).collect();
        probes.into_iter().filter_map(|probe| probe.join().ok()?.ok()).collect()
    });
    toolkits.into_iter().unique_by(|toolkit| toolkit.build).sorted_by_key(|toolkit| toolkit.build).collect()
}

fn in_cache() -> impl Iterator<Item = PathBuf> {
    cached_names().into_iter().rev().filter_map(cached)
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
