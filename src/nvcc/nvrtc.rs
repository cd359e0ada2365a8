//! NVRTC as a target. It is a library, so a small program loads it; reports ship the same program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::outputs::without_host_outputs;
use super::{Arguments, Driver, read_text};
use crate::process::{Process, Workspace};
use crate::toolkit::{Arch, Toolkit};
use crate::verdict::Stage;

pub const TOOL: &str = crate::verdict::NVRTC_TOOL;
pub const SOURCE: &str = include_str!("nvrtc-compile.cpp");
/// The options of nvcc that NVRTC lacks, besides the modes. It is given all others.
const NVCC_ONLY: [&str; 8] =
    ["-o", "-odir", "-x", "-ccbin", "-Xcompiler", "-Xcicc", "-expt-relaxed-constexpr", "-extended-lambda"];
/// nvcc has this on.
const INT128: &str = "-device-int128";

pub fn library(toolkit: &Toolkit) -> Option<PathBuf> {
    let name = format!("libnvrtc.so.{}", toolkit.version.major);
    // Debian's nvcc is in a folder beside the one that holds all libraries.
    ["lib", "lib64", "targets/x86_64-linux/lib", "../x86_64-linux-gnu"]
        .into_iter()
        .map(|folder| toolkit.root().join(folder).join(&name))
        .find(|path| path.exists())
}

/// What the program takes after the library: the source, then NVRTC's options.
pub fn arguments(step: &Arguments) -> Vec<String> {
    let options = step.without(|argument| {
        let is_nvccs_mode = argument.is_mode() && argument.name != "-optix-ir";
        argument.is_input() || is_nvccs_mode || argument.is_target() || NVCC_ONLY.contains(&argument.name.as_str())
    });
    let arch = step.value("-arch").map(String::from).or(step.architectures().first().map(Arch::to_string));
    let options = options.without_options(&[INT128]).0.into_iter().map(|argument| argument.words.join("="));
    let arch = arch.map(|arch| format!("-arch={arch}"));
    step.sources().map(String::from).chain([INT128.into()]).chain(arch).chain(options).collect()
}

/// The text of `source` as NVRTC sees it: with nvcc's macros for device code, and no header or macro of the host's.
///
/// NVRTC cannot write that text itself, so the host compiler does.
pub fn preprocess(driver: Driver, step: &Arguments, source: &str, cwd: &Path) -> Result<String> {
    const FOR_THE_PREPROCESSOR: [&str; 8] = ["-I", "-D", "-U", "-include", "-std", "-arch", "-gencode", "-rdc"];
    let workspace = Workspace::new()?;
    let options = step.without(|argument| !FOR_THE_PREPROCESSOR.contains(&argument.name.as_str()));
    let plan = driver.plan(&options.with(["-ptx", "-x", "cu", source]), cwd, &workspace)?;
    let nvccs =
        plan.preprocessing(source, Stage::Cicc).with_context(|| format!("nvcc does not preprocess {source}"))?;
    let mut argv: Vec<String> = without_host_outputs(&nvccs.argv).into_iter().map(String::from).collect();
    if let Some(implicit) = argv.windows(2).position(|pair| pair == ["-include", "cuda_runtime.h"]) {
        argv.drain(implicit..implicit + 2);
    }
    let output = workspace.path().join("preprocessed");
    argv.extend(
        ["-nostdinc", "-undef", "-D__CUDACC_RTC__", "-D__CUDACC_RTC_INT128__", "-o", &output.to_string_lossy()]
            .map(String::from),
    );
    let outcome = driver.runner.run(&Process { cwd: cwd.to_owned(), ..plan.process(argv, workspace.path()) })?;
    ensure!(outcome.status == 0, "{source} cannot be preprocessed:\n{}", outcome.output.trim());
    read_text(&output)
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
