//! The builds of a kernel whose outputs are compared.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Mismatch, Readings};
use crate::execute::evaluator::{Evaluation, Module, Strictness};
use crate::execute::gpu::{Device, Ran, Request};
use crate::execute::{Expectation, Kernel, Launch, Outputs, host_program, joined, kernel_names, pattern};
use crate::nvcc::{Arguments, Case, Extent, Recipe, run_on_host};
use crate::syntax::{Language, Source};
use crate::triage::Lab;
use crate::verdict::{Agreement, Compiled, Verdict};

/// They let a compiler round otherwise than the source says.
const INEXACT_OPTIONS: [&str; 6] = ["-fmad", "-ftz", "-use_fast_math", "--use_fast_math", "-prec-div", "-prec-sqrt"];
const SANITIZERS: [&str; 8] = [
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-O1",
    "-fstrict-aliasing",
    "-Werror=strict-aliasing",
    "-Werror=uninitialized",
    "-Werror=return-type",
    "-Werror=sequence-point",
];

/// A kernel, and the options of the build that is on trial.
#[derive(Clone, Debug)]
pub struct Test {
    pub kernel: Kernel,
    /// With the architecture, and without a mode or files.
    pub options: Arguments,
    /// It has the same meaning as plain C++.
    pub runs_on_host: bool,
}

impl Test {
    /// From a generated program's case.
    pub fn generated(case: &Case, runs_on_host: bool) -> Self {
        let options = options_of(case).without_options(&INEXACT_OPTIONS).with(["-fmad=false"]);
        Self { kernel: Kernel::of(&case.sources[0]), options, runs_on_host }
    }

    /// The reverse of `case`.
    pub fn of(case: &Case, runs_on_host: bool) -> Option<Self> {
        let (kernel, _) = Kernel::from_reproducer(&case.sources.first()?.text)?;
        Some(Self { kernel, options: options_of(case), runs_on_host })
    }

    /// A whole program, to be built and run.
    pub fn case(&self, expectation: Expectation) -> Case {
        let step = self.options.with(["repro.cu", "-o", "app"]);
        let recipe = Recipe { run: Some(vec!["./app".into()]), ..Recipe::of(step) };
        Case { sources: vec![Source::new("repro.cu", self.kernel.reproducer(expectation))], recipe }
    }

    pub fn under(&self, build: Build) -> Self {
        Self { options: build.options(&self.options), ..self.clone() }
    }

    pub(super) fn launched(&self, launch: Launch) -> Self {
        Self { kernel: Kernel { launch, ..self.kernel.clone() }, ..self.clone() }
    }

    /// A compiler may read what was never set, but a hand-written kernel must not.
    pub(super) fn strictness(&self) -> Strictness {
        if self.kernel.language == Language::Ptx { Strictness::Operands } else { Strictness::Results }
    }
}

fn options_of(case: &Case) -> Arguments {
    case.recipe.steps[0].without(|argument| argument.is_mode() || argument.is_input() || argument.name == "-o")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Build {
    /// With the test's own options.
    Own,
    /// The same PTX, with ptxas's optimizer switched the other way.
    OtherAssembly,
    /// With `-G` switched the other way, which is cicc's optimizer.
    OtherPtx,
}

impl Build {
    pub fn options(self, own: &Arguments) -> Arguments {
        let is_plain = own.0.iter().any(|argument| argument.name == "-Xptxas" && argument.value == "-O0");
        match self {
            Self::Own => own.clone(),
            Self::OtherAssembly => {
                own.without_options(&["-Xptxas"]).with(["-Xptxas", "-O0"].into_iter().filter(|_| !is_plain))
            }
            Self::OtherPtx if own.has("-G") => own.without_options(&["-G", "-dopt"]),
            Self::OtherPtx => own.without_options(&["-Xptxas", "-Xcicc", "-lineinfo", "-Ofc"]).with(["-G"]),
        }
    }
}

/// Gives the cubin of a compile that passed. Tests put one with a fault in its place.
pub type Assembler = dyn Fn(&Arguments, Compiled) -> Option<Vec<u8>> + Sync;

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub lab: Lab<'a>,
    pub device: Option<&'a dyn Device>,
    pub assembler: &'a Assembler,
}

/// Kernels that were compiled together, with all that can be known of them without a GPU.
#[derive(Serialize, Deserialize)]
pub struct Built {
    readings: Vec<Readings>,
    /// For `Own`, `OtherAssembly` and `OtherPtx`.
    requests: [Option<Request>; 3],
}

impl Built {
    /// One for each kernel.
    pub fn read(&self, device: Option<&dyn Device>) -> Result<Vec<Readings>> {
        let mut readings = self.readings.clone();
        for (build, request) in self.requests.iter().enumerate() {
            let (Some(device), Some(request)) = (device, request) else { continue };
            readings.iter_mut().zip(device.run(request)?).for_each(|(kernel, ran)| kernel.on_gpu[build] = Some(ran));
        }
        Ok(readings)
    }

    pub fn builds(&self) -> u64 {
        let assemblies = self.requests.iter().flatten().count() as u64;
        assemblies.max(1 + u64::from(self.readings[0].other_ptx.is_some()))
    }
}

/// What each kernel of a module computes.
fn evaluate(ptx: &str, tests: &[Test]) -> Vec<Evaluation<Outputs>> {
    let module = Module::parse(ptx);
    let run = |(test, name): (&Test, String)| {
        module.as_ref().map_err(Clone::clone)?.run(&name, &test.kernel.launch, test.strictness())
    };
    tests.iter().zip(kernel_names(tests.len())).map(run).collect()
}

impl<'a> Checker<'a> {
    pub fn new(lab: Lab<'a>, device: Option<&'a dyn Device>) -> Self {
        Self { lab, device, assembler: &|_, compiled| compiled.cubin }
    }

    /// `None` unless it passes.
    fn compile(&self, source: Source, mode: &str, options: &Arguments) -> Result<Option<Compiled>> {
        let case = Case::new(vec![source], options.with([mode]).words());
        let compiled = self.lab.fast.compile(self.lab.runner, &case, &Extent::default())?;
        Ok(Some(compiled).filter(|compiled| compiled.verdict == Verdict::Pass))
    }

    pub(super) fn ptx(&self, language: Language, text: &str, options: &Arguments) -> Result<Option<String>> {
        if language != Language::Ptx {
            return Ok(self.compile(Source::new("repro.cu", text), "-ptx", options)?.and_then(|compiled| compiled.ptx));
        }
        let arch = options.architectures().first().copied().context("a test of PTX names no architecture")?;
        let version = self.lab.fast.ptx_version(self.lab.runner)?;
        Ok(Some(format!(".version {version}\n.target {arch}\n.address_size 64\n{text}")))
    }

    pub(super) fn cubin(&self, ptx: &str, options: &Arguments) -> Result<Option<Vec<u8>>> {
        let compiled = self.compile(Source::new("repro.ptx", ptx), "-cubin", options)?;
        Ok(compiled.and_then(|compiled| (self.assembler)(options, compiled)))
    }

    pub(super) fn run(&self, cubin: &[u8], launch: &Launch) -> Result<Ran> {
        let request = Request::new(cubin, kernel_names(1), launch.clone());
        self.device.context("this needs a GPU")?.run(&request)?.pop().context("the GPU gave no result")
    }

    /// `None` if the kernels do not build or run cleanly as plain C++.
    fn on_host(&self, kernels: &[&Kernel], compiler: &str, options: &[&str]) -> Result<Option<Vec<Outputs>>> {
        let Ok(output) = run_on_host(self.lab.runner, compiler, &host_program(kernels), options)? else {
            return Ok(None);
        };
        let mut words = output.lines().filter_map(|line| u64::from_str_radix(line, 16).ok());
        Ok(Some(kernels.iter().map(|kernel| words.by_ref().take(kernel.launch.threads).collect()).collect()))
    }

    /// One for each test. A kernel that the host cannot run does not cost the others their readings.
    fn host_readings(&self, tests: &[Test], options: &[&str]) -> Result<Vec<Option<Outputs>>> {
        let kernels = tests.iter().filter(|test| test.runs_on_host).map(|test| &test.kernel).collect_vec();
        if kernels.is_empty() {
            return Ok(vec![None; tests.len()]);
        }
        match self.on_host(&kernels, &self.lab.fast.host_compiler(self.lab.runner)?, options)? {
            Some(mut all) => Ok(tests.iter().map(|test| test.runs_on_host.then(|| all.remove(0))).collect()),
            None if tests.len() == 1 => Ok(vec![None]),
            None => tests.chunks(1).map(|alone| self.host_readings(alone, options)).flatten_ok().collect(),
        }
    }

    /// Builds tests that share their language, options and launch. Or gives the options under which they do not compile.
    pub fn build(&self, tests: &[Test], has_cubins: bool) -> Result<Result<Built, Arguments>> {
        self.build_with(tests, has_cubins, &[])
    }

    fn build_with(&self, tests: &[Test], has_cubins: bool, host_options: &[&str]) -> Result<Result<Built, Arguments>> {
        let Test { kernel: Kernel { language, launch, .. }, options, .. } = &tests[0];
        let text = joined(&tests.iter().map(|test| &test.kernel).collect_vec());
        let (other_assembly, other_options) = (Build::OtherAssembly.options(options), Build::OtherPtx.options(options));
        let Some(ptx) = self.ptx(*language, &text, options)? else { return Ok(Err(options.clone())) };
        let other_ptx = match language {
            Language::Ptx => None,
            _ => match self.ptx(*language, &text, &other_options)? {
                None => return Ok(Err(other_options)),
                other_ptx => other_ptx,
            },
        };
        // ptxas never optimizes the PTX of `-G`.
        let again = Some(&ptx).filter(|_| !options.has("-G"));
        let assemblies = [(Some(&ptx), options), (again, &other_assembly), (other_ptx.as_ref(), &other_options)];
        let mut requests = [None, None, None];
        for (request, (ptx, options)) in requests.iter_mut().zip(assemblies).filter(|_| has_cubins) {
            let Some(ptx) = ptx else { continue };
            let Some(cubin) = self.cubin(ptx, options)? else { return Ok(Err(options.clone())) };
            *request = Some(Request::new(&cubin, kernel_names(tests.len()), launch.clone()));
        }
        let mut others = other_ptx.iter().flat_map(|ptx| evaluate(ptx, tests));
        let readings = evaluate(&ptx, tests).into_iter().zip(self.host_readings(tests, host_options)?);
        let readings = readings.map(|(own_ptx, host)| Readings {
            own_ptx,
            other_ptx: others.next(),
            host,
            on_gpu: Default::default(),
        });
        Ok(Ok(Built { readings: readings.collect(), requests }))
    }

    /// The mismatch of a test's own build, with all that is done to rule out a fault of the kernel.
    pub fn check(&self, test: &Test) -> Result<Option<Mismatch>> {
        let Ok(built) = self.build_with(std::slice::from_ref(test), self.device.is_some(), &SANITIZERS)? else {
            return Ok(None);
        };
        let readings = built.read(self.device)?.remove(0);
        let is_clean = readings.host.is_some() == test.runs_on_host;
        match readings.mismatch(Build::Own).filter(|_| is_clean) {
            Some(mismatch) if mismatch.agreeing == [Agreement::Host] && !self.host_suffices(test, readings.host)? => {
                Ok(None)
            }
            mismatch => Ok(mismatch),
        }
    }

    /// The host alone is believed only about plain C++, and only if other host builds agree with it.
    fn host_suffices(&self, test: &Test, outputs: Option<Outputs>) -> Result<bool> {
        let uses_cuda = pattern!(r"\b(__[a-z]\w*[a-z0-9]|atomic\w+|min|max)\(").is_match(&test.kernel.text);
        let own = self.lab.fast.host_compiler(self.lab.runner)?;
        let clang = which::which("clang++").is_ok().then_some("clang++");
        for compiler in [own.as_str()].into_iter().chain(clang) {
            if uses_cuda || self.on_host(&[&test.kernel], compiler, &[])?.and_then(|mut all| all.pop()) != outputs {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
