//! NVRTC as a target. It is a library, so a small program loads it; reports ship the same program.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Arguments, Driver};
use crate::process::{Process, Workspace};
use crate::toolkit::Toolkit;

pub const TOOL: &str = crate::verdict::NVRTC_TOOL;
pub const SOURCE: &str = include_str!("nvrtc-compile.cpp");
/// The options that NVRTC shares with nvcc.
const SHARED_OPTIONS: [&str; 9] =
    ["-std", "-G", "-lineinfo", "-rdc", "-maxrregcount", "-use_fast_math", "-Xptxas", "-fmad", "-dopt"];

pub fn library(toolkit: &Toolkit) -> Option<PathBuf> {
    let name = format!("libnvrtc.so.{}", toolkit.version.major);
    ["lib", "lib64"].into_iter().map(|folder| toolkit.root().join(folder).join(&name)).find(|path| path.exists())
}

/// What the program takes after the library: the source, then NVRTC's options.
pub fn arguments(step: &Arguments) -> Vec<String> {
    let options = step
        .0
        .iter()
        .filter(|argument| SHARED_OPTIONS.contains(&argument.name.as_str()))
        .map(|argument| argument.words.join("="));
    let arch = step.architectures().first().map(|arch| format!("-arch={arch}"));
    step.sources().map(String::from).chain(["-device-int128".into()]).chain(arch).chain(options).collect()
}

pub(super) fn command(driver: Driver, step: &Arguments) -> Result<Vec<String>> {
    let library = library(driver.toolkit)
        .with_context(|| format!("CUDA {} was installed without NVRTC", driver.toolkit.version))?;
    let paths = [program(driver)?, library].map(|path| path.to_string_lossy().into_owned());
    Ok(paths.into_iter().chain(arguments(step)).collect())
}

/// Built once with the host compiler, and kept in the cache.
fn program(driver: Driver) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no cache folder: set HOME or XDG_CACHE_HOME")?;
    let folder = cache.join(format!("ciccada/nvrtc-{:x}", xxhash_rust::xxh3::xxh3_64(SOURCE.as_bytes())));
    let program = folder.join(TOOL);
    if !program.exists() {
        std::fs::create_dir_all(&folder)?;
        let (workspace, staging) = (Workspace::new()?, tempfile::tempdir_in(&folder)?);
        workspace.write("main.cpp", SOURCE)?;
        let compiler = driver.host_compiler(&Arguments::default())?;
        let built = staging.path().join(TOOL);
        let outcome = driver
            .runner
            .run(&Process::new([&compiler, "main.cpp", "-ldl", "-o", &*built.to_string_lossy()], workspace.path()))?;
        ensure!(outcome.status == 0, "cannot build the program that loads NVRTC:\n{}", outcome.output);
        std::fs::rename(built, &program)?;
    }
    Ok(program)
}
