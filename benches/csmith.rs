//! The baseline for a campaign: Csmith's programs as device code, judged as ciccada judges its own.
//!
//! Usage: `cargo bench --bench csmith -- CPU_SECONDS`, with Debian's csmith and libcsmith-dev installed.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use ciccada::nvcc::{Case, Driver, read_text};
use ciccada::process::{Runner, Workspace, cpu_time};
use ciccada::syntax::Source;
use ciccada::verdict::Verdict;
use regex::Regex;

fn main() -> Result<()> {
    let budget =
        Duration::from_secs(std::env::args().find_map(|word| word.parse().ok()).context("usage: CPU_SECONDS")?);
    let (toolkit, workspace) = (ciccada::toolkit::find(None)?, Workspace::new()?);
    let driver = Driver { toolkit: &toolkit, runner: &Runner::default() };
    let file_scope = Regex::new(r"(?m)^static ")?;
    let helpers = read_text("/usr/include/csmith/safe_math.h".as_ref()).context("libcsmith-dev is missing")?;
    let (mut programs, mut accepted, mut findings) = (0, 0, BTreeSet::new());
    while cpu_time() < budget {
        let options =
            ["--seed", &programs.to_string(), "--lang-cpp", "--cpp11", "--nomain", "--no-volatiles"].map(String::from);
        let output = Command::new("csmith")
            .args(options)
            .current_dir(workspace.path())
            .output()
            .context("csmith is missing")?
            .stdout;
        let program = file_scope
            .replace_all(&String::from_utf8_lossy(&output), "static __device__ ")
            .replace("#include \"csmith.h\"", "");
        let text = format!(
            "#include <stdint.h>\n#include <limits.h>\n#include <float.h>\n#define STATIC static __device__\n#define UNDEFINED(x) x\n#define LOG_INDEX\n#define LOG_EXEC\n\
             #define FUNC_NAME(x) (safe_##x)\n{helpers}\n{program}\n__global__ void k() {{ func_1(); }}"
        );
        let arch = toolkit.architectures[programs % toolkit.architectures.len()];
        let compiled = driver.compile(&Case::new(vec![Source::new("a.cu", text)], ["-cubin", "-w", &arch.option()]))?;
        findings.extend(compiled.verdict.failure().map(|failure| failure.title.clone()));
        accepted += usize::from(compiled.verdict == Verdict::Pass);
        programs += 1;
    }
    println!(
        "{programs} programs in {:.0} CPU seconds, {accepted} accepted, {} findings {findings:?}",
        cpu_time().as_secs_f64(),
        findings.len()
    );
    Ok(())
}
