//! Where toolkits are looked for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::install::{PINNED, cached, cached_names, install};
use super::{BuildId, Toolkit};

/// The toolkit that a version, a build or a path names, or without one the first found. Installs it if need be.
pub fn find(wanted: Option<&str>) -> Result<Toolkit> {
    let Some(wanted) = wanted else {
        return first_found().map_or_else(|| install(PINNED.into()), |nvcc| Toolkit::at(&nvcc));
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

/// The nvcc that a bare `nvcc` means, if there is one.
pub fn first_found() -> Option<PathBuf> {
    system().into_iter().chain(cached(PINNED.into())).chain(in_cache()).next()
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
    named.chain(which::which("nvcc")).chain(in_usual_places(Path::new("/"))).filter(|nvcc| nvcc.is_file()).collect()
}

/// Where NVIDIA's installers put nvcc. Each release of the HPC SDK holds one or more toolkits.
fn in_usual_places(root: &Path) -> Vec<PathBuf> {
    let inside =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).sorted();
    let is_cuda = |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("cuda"));
    let alone = ["opt", "usr/local"].into_iter().flat_map(|folder| inside(root.join(folder))).filter(is_cuda);
    let in_sdk = inside(root.join("opt/nvidia/hpc_sdk/Linux_x86_64")).flat_map(|release| inside(release.join("cuda")));
    alone
        .chain(in_sdk.collect_vec().into_iter().rev())
        .map(|folder| folder.join("bin/nvcc"))
        .filter(|nvcc| nvcc.is_file())
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn toolkits_are_found_alone_and_in_the_hpc_sdk() {
        let root = tempfile::tempdir().unwrap();
        let folders = ["usr/local/cuda-12.4", "opt/nvidia/hpc_sdk/Linux_x86_64/24.7/cuda/12.5"];
        let programs = folders.map(|folder| root.path().join(folder).join("bin/nvcc"));
        for nvcc in &programs {
            std::fs::create_dir_all(nvcc.parent().unwrap()).unwrap();
            std::fs::write(nvcc, "").unwrap();
        }
        assert_eq!(super::in_usual_places(root.path()), programs);
    }
}
