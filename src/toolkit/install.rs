//! Installs toolkits into the user's cache, from NVIDIA's wheels or from conda-forge.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{BuildId, Toolkit, Version};

/// Installed when the machine has no toolkit.
pub const PINNED: Version = Version { major: 13, minor: 5 };

const LICENCE: &str = "https://docs.nvidia.com/cuda/eula/";
/// Written last: a folder without it is an install that was cut short.
const COMPLETE: &str = "complete";

fn cache() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("ciccada/toolkits"))
}

fn nvcc_in(folder: &Path, version: Version) -> PathBuf {
    folder.join(if version.major >= 13 { format!("nvidia/cu{}/bin/nvcc", version.major) } else { "bin/nvcc".into() })
}

/// Each toolkit is in a folder of the name under which it was asked for.
pub(super) fn cached(name: BuildId) -> Option<PathBuf> {
    let folder = cache()?.join(name.to_string());
    folder.join(COMPLETE).exists().then(|| nvcc_in(&folder, name.version))
}

/// Oldest first. A bare version was installed as its last patch release.
pub(super) fn cached_names() -> Vec<BuildId> {
    let entries = cache().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<BuildId>().ok());
    names.sorted_by_key(|name| (name.version, name.nvcc_number().unwrap_or(u32::MAX), name.number)).collect()
}

/// Safe to run twice at once: the second waits, and takes what the first installed.
pub fn install(name: BuildId) -> Result<Toolkit> {
    let version = name.version;
    ensure!(version.major >= 12, "toolkits from 12.0 on can be installed; for {name}, pass the path of its nvcc");
    let cache = cache().context("there is no cache folder: set HOME or XDG_CACHE_HOME")?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(cache.join(format!("{version}.lock")))?;
    lock.lock()?;
    let published = BuildId { fingerprint: None, ..name };
    let mut others = cached_names().into_iter().filter(|other| other.version == version).filter_map(cached);
    let is_wanted = |toolkit: &Toolkit| name.number.is_some() && published.covers(toolkit.build);
    let toolkit = match cached(published) {
        Some(nvcc) => Toolkit::at(&nvcc)?,
        None => match others.find_map(|nvcc| Toolkit::at(&nvcc).ok().filter(is_wanted)) {
            Some(toolkit) => toolkit,
            None => download(published, &cache.join(published.to_string()), &lock)?,
        },
    };
    ensure!(
        name.fingerprint.is_none() || name == toolkit.build,
        "{name} is not the published build of its number, which is {}; pass the path of its nvcc",
        toolkit.build
    );
    Ok(toolkit)
}

fn download(name: BuildId, folder: &Path, lock: &File) -> Result<Toolkit> {
    let installer = installer(name.version)?;
    ensure!(
        name.version.major >= 13 || name.number.is_none() || name.nvcc_number().is_some(),
        "there is no patch release {name}"
    );
    tracing::info!(
        "installing CUDA {name} (NVIDIA's compiler, headers and runtime; about 0.5 GB) into {} with {installer}, under NVIDIA's licence: {LICENCE}",
        folder.display()
    );
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    // The installer holds the lock too, so one that outlives a killed ciccada is still waited for.
    let arguments = arguments(name, &folder.to_string_lossy());
    let output = Command::new(installer).args(arguments).stdin(lock.try_clone()?).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{installer} could not install CUDA {name}:\n{}",
        complaint.lines().tail(5).join("\n")
    );
    let toolkit = Toolkit::at(&nvcc_in(folder, name.version))?;
    nix::unistd::syncfs(lock)?;
    File::create(folder.join(COMPLETE))?;
    Ok(toolkit)
}

/// The shell command that installs the published build of this number into `cuda`, and where it puts nvcc.
pub fn install_line(build: BuildId) -> (String, PathBuf) {
    let installer = if build.version.major >= 13 { "python3" } else { "micromamba" };
    let quoted = arguments(build, "./cuda")
        .into_iter()
        .map(|word| if word.contains(['[', '*']) { format!("'{word}'") } else { word })
        .join(" ");
    (format!("{installer} {quoted}"), nvcc_in(Path::new("cuda"), build.version))
}

fn installer(version: Version) -> Result<&'static str> {
    if version.major < 13 {
        let found = ["micromamba", "mamba", "conda"].into_iter().find(|name| which::which(name).is_ok());
        return found.with_context(|| format!("installing CUDA {version} needs micromamba, mamba or conda on PATH"));
    }
    let pip =
        Command::new("python3").args(["-m", "pip", "--version"]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    ensure!(
        pip.is_ok_and(|status| status.success()),
        "installing CUDA {version} needs python3 with pip (on Debian: apt install python3-pip); or name an nvcc with --toolkit"
    );
    Ok("python3")
}

fn arguments(name: BuildId, folder: &str) -> Vec<String> {
    let (command, packages) = match name.version.major {
        13.. => ("-m pip install --target", pip_packages(name)),
        _ => ("create -y -p", conda_packages(name)),
    };
    command.split(' ').chain([folder]).chain(packages.split(' ')).map(String::from).collect()
}

fn pip_packages(name: BuildId) -> String {
    const TOOLKIT: &str = "cuda-toolkit[nvcc,cccl,cudart,nvrtc,crt,nvvm]";
    let version = name.version;
    let named_patch = name.patch().filter(|_| name.fingerprint.is_none()).map(|patch| patch as usize);
    match (named_patch.or(name.published_patch()), name.number) {
        (Some(patch), _) => format!("{TOOLKIT}=={version}.{patch}"),
        (None, Some(number)) => format!("{TOOLKIT}=={version}.* nvidia-cuda-nvcc=={version}.{number}.*"),
        // The releases that ciccada is tested with stay the same when a later patch comes out.
        (None, None) if version == PINNED => format!("{TOOLKIT}=={version}.1"),
        (None, None) if (version.major, version.minor) == (13, 0) => format!("{TOOLKIT}=={version}.2"),
        (None, None) => format!("{TOOLKIT}=={version}.*"),
    }
}

fn conda_packages(name: BuildId) -> String {
    let version = name.version;
    let pin = name.nvcc_number().map(|number| format!("={version}.{number}")).unwrap_or_default();
    let nvvm = if version.minor < 2 { String::new() } else { format!(" cuda-nvvm-impl{pin}") };
    let tools = format!("cuda-nvcc-tools{pin} cuda-nvcc-dev_linux-64{pin} cuda-cudart-dev cuda-cccl cuda-nvrtc");
    format!("--override-channels -c conda-forge cuda-version={version} {tools}{nvvm}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_install_line_names_the_build() {
        for (build, words) in [
            ("13.5.37+abc", "]==13.5.0'"),
            ("13.5.79", "]==13.5.1'"),
            ("13.5.0", "]==13.5.0'"),
            ("13.9.44+abc", "]==13.9.*' 'nvidia-cuda-nvcc==13.9.44.*'"),
            ("12.4.99+abc", " cuda-nvcc-tools=12.4.99 "),
            ("12.4.1", " cuda-nvvm-impl=12.4.131"),
        ] {
            let (line, _) = install_line(build.parse().unwrap());
            assert!(line.contains(words), "{build}: {line}");
        }
    }
}
