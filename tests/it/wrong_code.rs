//! The search for wrong code.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use ciccada::campaign::{Batch, Job, JobResult, Worker};
use ciccada::execute::gpu::{Device, Gpu, Values};
use ciccada::generate::{Generator, Grammar, Options, Sampler, Target};
use ciccada::minimize::Silent;
use ciccada::nvcc::{Case, Extent, FastPath};
use ciccada::process::{Runner, Stop};
use ciccada::syntax::{Source, count_tokens};
use ciccada::toolkit::Arch;
use ciccada::triage::Lab;
use ciccada::triage::wrong_code::{Build, Builder, Builds, Checker, Comparison, RealBuilder};
use ciccada::verdict::{Compiled, Stage};
use itertools::Itertools;
use object::{Object, ObjectSection};

use crate::support::*;

fn sampler<'a>(grammar: &'a Grammar, fast: &FastPath, target: Target, arch: Arch) -> Sampler<'a> {
    Sampler {
        grammar,
        target,
        toolkit: fast.toolkit.version,
        architectures: vec![arch],
        ptx_version: String::new(),
        seed: 1,
    }
}

#[test]
fn both_kinds_of_ptx_are_assembled_with_and_without_optimization() {
    let (grammar, fast) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")));
    let arch = "sm_90".parse().unwrap();
    let sampler = sampler(&grammar, &fast, Target::DefinedOnGpu, arch);
    let lab = Lab { fast: &fast, matrix: &[], references: &[], runner: &Runner::default(), jobs: 1 };
    let code_bytes = |pair: &serde_json::Value| {
        let cubin = BASE64_STANDARD.decode(pair[1].as_str().unwrap()).unwrap();
        let elf = object::File::parse(&*cubin).unwrap();
        elf.sections()
            .filter(|section| section.name().unwrap().starts_with(".text"))
            .map(|section| section.size())
            .sum::<u64>()
    };
    let quickly = Builds::new(lab, arch);
    for builds in [quickly, Builds { builder: &RealBuilder, ..quickly }] {
        let built = builds.build(&sampler.program(0).unwrap().1).unwrap().ok().unwrap();
        let cubins = serde_json::to_value(built).unwrap()["cubins"].as_array().unwrap().clone();
        let [optimized, plain, debug, optimized_debug] = cubins.iter().map(code_bytes).collect_array().unwrap();
        assert!(optimized < plain && optimized_debug * 4 < debug * 3, "{optimized} {plain} {debug} {optimized_debug}");
    }
    FastPath::rest();
}

/// A compiler whose optimized build gets `bad()` wrong, and a GPU that shows it.
struct Pretended;

impl Builder for Pretended {
    fn build(&self, _: Lab, _: &FastPath, build: Build, case: &Case) -> Result<Compiled> {
        let is_wrong = build == Build::Optimized && case.sources[0].text.contains("bad()");
        Ok(Compiled { cubin: Some(vec![is_wrong.into()]), ptx: Some(String::new()), ..Compiled::default() })
    }
}

impl Device for Pretended {
    fn arch(&self) -> Arch {
        "sm_90".parse().unwrap()
    }

    fn run(&self, cubin: &[u8]) -> Result<Values> {
        Ok(Ok(vec![cubin[0].into()]))
    }
}

#[test]
fn many_jobs_reduce_a_mismatch_to_the_one_statement_that_matters() {
    let rules = "core all defined-on-gpu\nchecked-flags none => -w\nchecked-program all => `stmt *1..30`\n\
        stmt good w=3 => good(`?0|1 + 1|1 + 1 + 1`);\nstmt bad => bad();";
    let (grammar, fast) =
        (Grammar::from_files(&[Source::new("my.rules", rules)]).unwrap(), FastPath::new(toolkit("13.5")));
    let lab = Lab { fast: &fast, matrix: &[], references: &[], runner: &Runner::default(), jobs: 16 };
    let builds = Builds { builder: &Pretended, ..Builds::new(lab, Pretended.arch()) };
    let checker = Checker { builds, device: &Pretended, confirming_builder: &Pretended };
    let sampler = sampler(&grammar, &fast, Target::DefinedOnGpu, Pretended.arch());
    let reduced = |index| {
        let (setup, program) = sampler.program(index).unwrap();
        let Comparison::Differ(mismatch) = checker.compare(&program).unwrap() else { return None };
        let generator = Generator::new(&grammar, &setup, &Options::default());
        let text = checker.investigate(&generator, &program, &mismatch).unwrap().unwrap().case.sources.remove(0).text;
        Some([text.matches("bad()").count(), text.matches("good(").count()])
    };
    assert_eq!((0..30).filter_map(reduced).dedup().collect_vec(), [[1, 0]]);
}

#[test]
fn a_batch_that_loses_its_gpu_keeps_what_it_has_found() {
    struct Lost;
    impl Device for Lost {
        fn arch(&self) -> Arch {
            Pretended.arch()
        }

        fn run(&self, _: &[u8]) -> Result<Values> {
            anyhow::bail!("the GPU is gone")
        }
    }
    let crasher = CRASHER.replace('\n', " ");
    let rules =
        format!("core all defined-on-gpu\nchecked-flags none => -w\nchecked-program all => `?{crasher}|int a;`");
    let grammar = Arc::new(Grammar::from_files(&[Source::new("my.rules", rules)]).unwrap());
    let worker = Worker::new(grammar, &[toolkit("13.5")], Some(Arc::new(Lost)), 1);
    let outcome = |index| {
        let batch = Batch {
            seed: 1,
            index,
            programs: 30,
            toolkit: toolkit("13.5").build,
            target: Target::DefinedOnGpu,
            arch: Lost.arch(),
            extra_flags: Vec::new(),
            options: Options::default(),
            parents: Vec::new(),
            corpus_file: None,
            known: Default::default(),
        };
        match worker.execute(&Job::Fuzz(batch.into()), &Stop::default(), &Silent).unwrap() {
            JobResult::Fuzzed(result) => Ok((result.discoveries.len(), result.totals.programs < 30)),
            other => Err(format!("{other:?}")),
        }
    };
    // The even batches keep to rules with a meaning on the host, of which there are none.
    let outcomes = (1..12).step_by(2).map(outcome).sorted().dedup().collect_vec();
    assert_eq!(outcomes, [Ok((1, true)), Err("Failed(\"the GPU is gone\")".into())]);
}

/// Changes the PTX between cicc and ptxas, as a faulty stage would.
struct Planted {
    from: &'static str,
    to: &'static str,
    stage: Stage,
}

impl Builder for Planted {
    fn build(&self, lab: Lab, fast: &FastPath, build: Build, case: &Case) -> Result<Compiled> {
        let compiled = fast.compile(lab.runner, case, &Extent::default())?;
        // A fault of cicc's optimizer is in the PTX that both assemblies share.
        let is_faulty = build == Build::Optimized || build == Build::PlainPtxas && self.stage == Stage::Cicc;
        let Some(ptx) = compiled.ptx.as_ref().filter(|_| is_faulty) else { return Ok(compiled) };
        let faulty = regex::Regex::new(self.from)?.replace_all(ptx, self.to);
        let options = case.recipe.steps[0].without(|argument| argument.is_input()).words();
        fast.compile(lab.runner, &Case::new(vec![Source::new("repro.ptx", faulty)], options), &Extent::default())
    }
}

/// Says that the test is skipped if there is none.
fn gpu() -> Option<Gpu> {
    let gpu = Gpu::open(Path::new(&std::env::var("CICCADA_TEST_BINARY").unwrap_or(BINARY.into())));
    // Written past the test harness, which hides what a passing test prints.
    let skip = |reason| writeln!(std::io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap());
    gpu.map_err(skip).ok()
}

#[test]
fn a_kernel_that_faults_on_a_gpu_is_a_result_and_the_next_one_runs() {
    let Some(gpu) = gpu() else { return };
    let fast = FastPath::new(ciccada::toolkit::find(None).unwrap());
    let run = |body: &str| {
        let text = format!("extern \"C\" __global__ void checked(const long *in, long *out) {{ {body} }}");
        let case = Case::new(vec![Source::new("a.cu", text)], ["-cubin".into(), gpu.arch().option()]);
        gpu.run(&fast.driver(&Runner::default()).compile(&case).unwrap().cubin.unwrap()).unwrap()
    };
    assert!(run("__trap();").unwrap_err().starts_with("cuCtxSynchronize gives CUDA error 71"));
    assert_eq!(run("out[threadIdx.x] = threadIdx.x;"), Ok((0..64).collect()));
}

#[test]
fn planted_faults_are_detected_blamed_and_reduced_on_a_gpu() {
    let Some(gpu) = gpu() else { return };
    let (grammar, fast) = (Grammar::load(&[]).unwrap(), FastPath::new(ciccada::toolkit::find(None).unwrap()));
    let lab = Lab {
        fast: &fast,
        matrix: &[],
        references: &[],
        runner: &Runner::default(),
        jobs: std::thread::available_parallelism().unwrap().get(),
    };
    let sampler = sampler(&grammar, &fast, Target::Defined, gpu.arch());
    let flipped_signedness =
        Planted { from: r"(setp\.[lg][te]|shr|min|max)\.s(32|64)", to: "$1.u$2", stage: Stage::Cicc };
    let dropped_mask =
        Planted { from: r"and\.b(32|64)\s+(%\w+), (%\w+), \d+;", to: "mov.b$1 $2, $3;", stage: Stage::Ptxas };
    let host_only = regex::Regex::new("(?s)#ifndef __CUDACC__.*?#endif").unwrap();
    for fault in [flipped_signedness, dropped_mask] {
        let checker = Checker {
            builds: Builds { builder: &fault, ..Builds::new(lab, gpu.arch()) },
            device: &gpu,
            confirming_builder: &fault,
        };
        let analysis = (0..200).find_map(|index| {
            let (setup, program) = sampler.program(index).unwrap();
            let Comparison::Differ(mismatch) = checker.compare(&program).unwrap() else { return None };
            checker.investigate(&Generator::new(&grammar, &setup, &Options::default()), &program, &mismatch).unwrap()
        });
        let analysis = analysis.expect("no program showed the fault");
        let text = &analysis.case.sources[0].text;

        let kernel = &*host_only.replace_all(&text[..text.find("#include <stdio.h>").unwrap()], "");
        println!(
            "{}: {} tokens to {} in {} tests{kernel}",
            analysis.failure.title,
            analysis.original_tokens,
            count_tokens(kernel),
            analysis.oracle_calls
        );
        assert_eq!(analysis.failure.stage, fault.stage);
        assert!(count_tokens(kernel) < 100);
        // Without the planted fault, the report's program must find the values that it expects.
        let honest = lab.driver().compile(&analysis.case).unwrap();
        assert!(
            honest.verdict == ciccada::verdict::Verdict::Pass
                && !honest.output.contains("wrong value")
                && !honest.output.contains("no GPU"),
            "{}",
            honest.output
        );
    }
    FastPath::rest();
}

#[test]
fn a_bundle_is_made_without_a_gpu() {
    Folder::with(&[]).run("bundle make --arch sm_90 --count 4 b.bundle").exits(0).says("4 programs are in");
}
