//! Installs toolkits into the user's cache, from NVIDIA's wheels or from conda-forge.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{Toolkit, Version};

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

pub(super) fn cached(version: Version) -> Option<PathBuf> {
    let folder = cache()?.join(version.to_string());
    folder.join(COMPLETE).exists().then(|| nvcc_in(&folder, version))
}

pub(super) fn cached_versions() -> Vec<Version> {
    let entries = cache().into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).sorted().collect()
}

/// Safe to run twice at once: the second waits, and takes what the first installed.
pub fn install(version: Version) -> Result<Toolkit> {
    ensure!(version.major >= 12, "toolkits from 12.0 on can be installed; for {version}, pass the path of its nvcc");
    let cache = cache().context("there is no cache folder: set HOME or XDG_CACHE_HOME")?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(cache.join(format!("{version}.lock")))?;
    lock.lock()?;
    if let Some(nvcc) = cached(version) {
        return Toolkit::at(&nvcc);
    }
    let folder = cache.join(version.to_string());
    let installer = installer(version)?;
    tracing::info!(
        "installing CUDA {version} (NVIDIA's compiler, headers and runtime; about 0.5 GB) into {} with {installer}, under NVIDIA's licence: {LICENCE}",
        folder.display()
    );
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    // The installer holds the lock too, so one that outlives a killed ciccada is still waited for.
    let arguments = arguments(version, &folder.to_string_lossy());
    let output = Command::new(installer).args(arguments).stdin(lock.try_clone()?).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{installer} could not install CUDA {version}:\n{}",
        complaint.lines().tail(5).join("\n")
    );
    let toolkit = Toolkit::at(&nvcc_in(&folder, version))?;
    nix::unistd::syncfs(&lock)?;
    File::create(folder.join(COMPLETE))?;
    Ok(toolkit)
}

/// The shell command that installs this release into `cuda`, and where it puts nvcc.
pub fn install_line(version: Version) -> (String, PathBuf) {
    let installer = if version.major >= 13 { "python3" } else { "micromamba" };
    let quoted = arguments(version, "./cuda")
        .into_iter()
        .map(|word| if word.contains('[') { format!("'{word}'") } else { word })
        .join(" ");
    (format!("{installer} {quoted}"), nvcc_in(Path::new("cuda"), version))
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

fn arguments(version: Version, folder: &str) -> Vec<String> {
    let (command, packages) = match (version.major, version.minor) {
        (13.., minor) => {
            // 13.0.0 lays its files out differently, so a patch release is named.
            let patch = match (version.major, minor) {
                (13, 0) => "2",
                (13, 5) => "1",
                _ => "*",
            };
            ("-m pip install --target", format!("cuda-toolkit[nvcc,cccl,cudart,nvrtc,crt,nvvm]=={version}.{patch}"))
        }
        (_, minor) => {
            let nvvm = if minor < 2 { "" } else { " cuda-nvvm-impl" };
            let tools = "cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev cuda-cccl";
            ("create -y -p", format!("--override-channels -c conda-forge cuda-version={version} {tools}{nvvm}"))
        }
    };
    command.split(' ').chain([folder]).chain(packages.split(' ')).map(String::from).collect()
}
