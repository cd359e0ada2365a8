//! The builds of one program whose values are compared.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::Mismatch;
use crate::execute::gpu::Device;
use crate::generate::{Class, Program, stand_alone};
use crate::nvcc::{Arguments, Case, Extent, FastPath, run_on_host};
use crate::syntax::Source;
use crate::toolkit::Arch;
use crate::triage::Lab;
use crate::verdict::{Compiled, Verdict};

/// A way to get a program's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Build {
    /// With the program's own flags. This is the one on trial.
    Optimized,
    /// The same PTX, hardly optimized by ptxas.
    PlainPtxas,
    /// `-G`, which leaves out cicc's optimizer too.
    Debug,
    /// The PTX of `Debug`, optimized by ptxas. No nvcc command makes it, so it is only a witness.
    OptimizedDebug,
    /// Optimized by the matrix's toolkit at this position.
    OtherToolkit(usize),
    Host,
}

impl Build {
    pub fn case(self, case: &Case) -> Case {
        let plain = |step: &Arguments| {
            step.without(|argument| {
                argument.name.starts_with("-X") || ["-dopt", "-lineinfo"].contains(&argument.name.as_str())
            })
        };
        case.map_arguments(|step| match self {
            Self::PlainPtxas => step.without_options(&["-Xptxas"]).with(["-Xptxas", "-O0"]),
            Self::Debug => plain(step).with(["-G"]),
            _ => step.clone(),
        })
    }

    /// Another toolkit's mistakes are found by its own batches.
    pub(super) fn is_only_a_witness(self) -> bool {
        matches!(self, Self::OptimizedDebug | Self::OtherToolkit(_))
    }

    pub(super) fn describe(self, lab: Lab) -> String {
        match self {
            Self::Optimized => "with full optimization".into(),
            Self::PlainPtxas => "with -Xptxas -O0".into(),
            Self::Debug => "with -G".into(),
            Self::OptimizedDebug => "with the PTX of -G, assembled without -G".into(),
            Self::OtherToolkit(index) => format!("with CUDA {}", lab.matrix[index].toolkit.build),
            Self::Host => "as plain C++ on the host".into(),
        }
    }
}

/// Makes the cubin of a build.
pub trait Builder: Sync {
    fn build(&self, lab: Lab, fast: &FastPath, _build: Build, case: &Case) -> Result<Compiled> {
        fast.compile(lab.runner, case, &Extent::default())
    }
}

struct FastBuilder;

impl Builder for FastBuilder {}

/// Through nvcc itself.
pub struct RealBuilder;

impl Builder for RealBuilder {
    fn build(&self, lab: Lab, fast: &FastPath, _build: Build, case: &Case) -> Result<Compiled> {
        // nvcc would delete the PTX, which another build starts from.
        fast.driver(lab.runner).compile(&case.map_arguments(|step| step.with(["--keep"])))
    }
}

#[derive(Clone, Copy)]
pub struct Builds<'a> {
    pub lab: Lab<'a>,
    pub arch: Arch,
    pub builder: &'a dyn Builder,
}

/// All that a GPU needs to judge a program.
#[derive(Serialize, Deserialize)]
pub struct Built {
    /// In base64.
    cubins: Vec<(Build, String)>,
    host: Option<Vec<u64>>,
}

impl<'a> Builds<'a> {
    pub fn new(lab: Lab<'a>, arch: Arch) -> Self {
        Self { lab, arch, builder: &FastBuilder }
    }

    pub fn for_device(&self) -> Vec<(Build, &'a FastPath)> {
        let is_other = |(_, fast): &(usize, &Arc<FastPath>)| {
            fast.toolkit != self.lab.fast.toolkit && fast.toolkit.supports(self.arch)
        };
        let others = self
            .lab
            .matrix
            .iter()
            .enumerate()
            .filter(is_other)
            .map(|(index, fast)| (Build::OtherToolkit(index), &**fast));
        [Build::Optimized, Build::PlainPtxas, Build::Debug, Build::OptimizedDebug]
            .into_iter()
            .map(|build| (build, self.lab.fast))
            .chain(others)
            .collect()
    }

    /// Or the build that failed.
    pub fn build(&self, program: &Program) -> Result<Result<Built, Box<(Case, Compiled)>>> {
        let (mut cubins, mut debug_ptx) = (Vec::new(), None::<String>);
        for (build, fast) in self.for_device() {
            let case = match build {
                Build::OptimizedDebug => {
                    let ptx = optimizable(debug_ptx.as_deref().context("the -G build gave no PTX")?);
                    Case::new(vec![Source::new("repro.ptx", ptx)], ["-cubin".into(), self.arch.option()])
                }
                _ => build.case(&program.case),
            };
            let compiled = self.builder.build(self.lab, fast, build, &case)?;
            if build == Build::Debug {
                debug_ptx.clone_from(&compiled.ptx);
            }
            match compiled.cubin.as_ref().filter(|_| compiled.verdict == Verdict::Pass) {
                Some(cubin) => cubins.push((build, BASE64_STANDARD.encode(cubin))),
                None if build.is_only_a_witness() => {}
                None => return Ok(Err(Box::new((case, compiled)))),
            }
        }
        let host = if program.class == Class::Defined { host_values(self.lab, program, &[])? } else { None };
        Ok(Ok(Built { cubins, host }))
    }

    /// The host compiler has bugs too, so it has a say only where it agrees with itself.
    pub fn with_host_checked(&self, program: &Program, built: Built) -> Result<Built> {
        let agrees = built.host.is_some() && built.host == host_values(self.lab, program, &["-O1"])?;
        Ok(Built { host: built.host.filter(|_| agrees), ..built })
    }
}

impl Built {
    pub fn run(&self, device: &dyn Device) -> Result<Option<Mismatch>> {
        let on_device =
            self.cubins.iter().map(|(build, cubin)| Ok((*build, device.run(&BASE64_STANDARD.decode(cubin)?)?)));
        let results: Result<Vec<_>> =
            on_device.chain(self.host.clone().map(|values| Ok((Build::Host, Ok(values))))).collect();
        Ok(Mismatch::among(&results?))
    }
}

/// ptxas leaves a module as it is whose target says `debug`, whatever the options.
fn optimizable(ptx: &str) -> String {
    ptx.replacen(", debug\n", "\n", 1)
}

/// `None` if the program does not build or run cleanly as plain C++.
pub fn host_values(lab: Lab, program: &Program, options: &[&str]) -> Result<Option<Vec<u64>>> {
    let compiler = lab.fast.host_compiler(lab.runner)?;
    let output = run_on_host(lab.runner, &compiler, &stand_alone(&program.case.sources[0].text, None)?, options)?;
    Ok(output.ok().and_then(|output| output.lines().map(|line| u64::from_str_radix(line, 16).ok()).collect()))
}
