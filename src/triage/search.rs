//! Looks for the command under which a file fails.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::{Confirmed, Lab, Reproduced};
use crate::failure::{Comparisons, Input, Observation, compare};
use crate::nvcc::{Arguments, FastPath, Recipe};
use crate::process::{Runner, parallel_find, parallel_map};
use crate::toolkit::Toolkit;
use crate::verdict::Verdict;

const ENABLING_FLAGS: [&str; 2] = ["--expt-relaxed-constexpr", "--extended-lambda"];
const COMMON_FLAGS: [&[&str]; 5] =
    [&["-G"], &["-rdc=true"], &["--use_fast_math", "-lineinfo"], &["-Xptxas", "-O0"], &["-maxrregcount=32"]];

/// What came of looking for the command under which a file fails.
pub enum Search {
    Found {
        toolkit: Toolkit,
        recipe: Recipe,
        confirmed: Box<Confirmed>,
    },
    /// One line for each toolkit.
    Compiles {
        tried: Vec<String>,
    },
    Rejected(Box<Observation>),
}

impl Search {
    pub fn run(
        file: &str,
        cwd: &Path,
        toolkits: &[Toolkit],
        references: &[Arc<FastPath>],
        comparisons: &Comparisons,
        runner: &Runner,
        jobs: usize,
    ) -> Result<Self> {
        let language: &[&str] = if file.ends_with(".cu") || file.ends_with(".ptx") { &[] } else { &["-x", "cu"] };
        let plain = Arguments::parse(
            [if file.ends_with(".ptx") { "-cubin" } else { "-c" }].iter().chain(language).chain(&[file]).copied(),
        );
        let dialects = [
            plain.clone(),
            plain.with(ENABLING_FLAGS),
            plain.with(["-std=c++20"]),
            plain.with(["-std=c++20", "-rdc=true"]).with(ENABLING_FLAGS),
        ];
        let (mut tried, mut complaint) = (Vec::new(), None);
        for toolkit in toolkits {
            let fast = FastPath::new(toolkit.clone());
            let lab = Lab { references, jobs, ..Lab::new(&fast, runner) };
            let driver = lab.driver();
            driver.check_health(&plain)?;
            let attempt_with = |arguments: &Arguments, comparisons: Option<&Comparisons>| {
                let recipe = Recipe::of(arguments.clone());
                let (compiled, limits) = driver.compile_in_place(&recipe, cwd)?;
                let observation = match comparisons {
                    Some(comparisons) => {
                        compare(lab.compiler(), Input::in_folder(&recipe, cwd), compiled, comparisons)?
                    }
                    None => Observation::of(compiled),
                };
                anyhow::Ok(match lab.conclude(&recipe, observation, limits)? {
                    Reproduced::Failure(confirmed) => Ok(Self::Found { toolkit: toolkit.clone(), recipe, confirmed }),
                    Reproduced::NoFailure(observation) => Err(observation),
                })
            };
            let attempt = |arguments: &Arguments| attempt_with(arguments, None);
            // Which dialect the file is written in shows on the oldest architecture, or else on the newest.
            let extremes = toolkit.architectures.first().into_iter().chain(toolkit.architectures.last());
            let probes =
                extremes.flat_map(|&arch| dialects.iter().map(move |dialect| dialect.with_arch(arch))).collect_vec();
            let mut dialect = None;
            for chunk in probes.chunks(jobs.max(1)) {
                for (probe, result) in chunk.iter().zip(parallel_map(jobs, chunk, attempt)?) {
                    match result {
                        Ok(found) => return Ok(found),
                        Err(seen) if seen.compiled.verdict == Verdict::Pass => {
                            dialect = dialect.or(Some(probe.clone()));
                        }
                        Err(_) => {}
                    }
                }
                if dialect.is_some() {
                    break;
                }
            }
            let (compiles, base) = (dialect.is_some(), dialect.unwrap_or_else(|| probes[dialects.len() - 1].clone()));
            let targets = toolkit.targets()?.into_iter().filter(|arch| arch.suffix != Some('f')).collect_vec();
            let by_flag = COMMON_FLAGS
                .iter()
                .map(|flags| base.with(flags.iter().copied()))
                .chain([base.with(["-std=c++20"])])
                .filter(|_| compiles);
            let variants =
                targets.iter().map(|&arch| base.with_mode("-cubin").with_arch(arch)).chain(by_flag).collect_vec();
            let passed = std::sync::atomic::AtomicBool::new(compiles);
            let found = parallel_find(jobs, &variants, |variant| {
                let result = attempt(variant)?;
                passed.fetch_or(
                    result.as_ref().is_err_and(|seen| seen.compiled.verdict == Verdict::Pass),
                    std::sync::atomic::Ordering::Relaxed,
                );
                Ok(result.ok())
            })?;
            if let Some(found) = found {
                return Ok(found);
            }
            if !passed.load(std::sync::atomic::Ordering::Relaxed) || comparisons.baseline.is_some() {
                match attempt_with(&base, Some(comparisons))? {
                    Ok(found) => return Ok(found),
                    Err(seen) => complaint = complaint.or(Some(seen)),
                }
            }
            let flags = COMMON_FLAGS.iter().map(|flags| flags.join(" ")).join("; ");
            tried.extend(passed.into_inner().then(|| {
                format!("CUDA {}: {}; and with {flags}; -std=c++20", toolkit.version, targets.iter().join(", "))
            }));
        }
        Ok(match complaint.filter(|_| tried.is_empty()) {
            Some(seen) => Self::Rejected(seen),
            None => Self::Compiles { tried },
        })
    }
}
