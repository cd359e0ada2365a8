//! The search for wrong code.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ciccada::campaign::{Batch, Job, JobResult, Worker};
use ciccada::execute::evaluator::{GaveUp, Module, Strictness};
use ciccada::execute::gpu::{Device, Gpu, Ran, Request};
use ciccada::execute::{Launch, kernel_names};
use ciccada::generate::{Grammar, Options, Sampler, Target};
use ciccada::minimize::Silent;
use ciccada::nvcc::{Arguments, Case, FastPath};
use ciccada::process::{Runner, Stop};
use ciccada::syntax::Source;
use ciccada::toolkit::Arch;
use ciccada::triage::wrong_code::{Checker, Sorted, Test};
use ciccada::triage::{Lab, Trigger};
use ciccada::verdict::{Compiled, Stage};
use itertools::Itertools;
use nix::sys::signal::Signal;

use crate::support::*;

/// cicc keeps this counter in a wider register, and loses the wrap of the sum.
const MISCOMPILED: (&str, &str) = (
    "mine/mine.rules",
    r#"core mine defined
checked-program idle w=1000 => extern "C" __global__ void checked(const unsigned long *in, unsigned long *out) {}
checked-program counter w=100 => extern "C" __global__ void checked(const unsigned long *in, unsigned long *out) {
  unsigned long sum = 0;
  #pragma unroll 3
  for (short i = 0; i < 9; ++i) sum += (short)(i + (short)in[threadIdx.x]);
  out[threadIdx.x] = sum;
  }
"#,
);

#[test]
fn a_campaign_finds_and_reduces_a_miscompile_of_cicc_without_a_gpu() {
    let folder = Folder::with(&[MISCOMPILED]);
    let command = "fuzz --grammar mine --aim wrong-code --toolkit 13.5 --arch sm_90 --seed 1 --jobs 1 --no-catalogue";
    let summary = std::fs::File::create(folder.path().join("summary")).unwrap();
    let running = folder.start_with_stdout(folder.command(command).env("CUDA_VISIBLE_DEVICES", ""), summary, "log");
    let reduced = || folder.findings("").into_iter().find(|finding| finding["tokens"].is_u64());
    let hits = eventually("a reduced finding", reduced)["hits"].as_u64();
    let finding = eventually("more hits", || reduced().filter(|finding| finding["hits"].as_u64() > hits));
    assert_eq!(running.end_with(Signal::SIGINT), Some(0), "{}", folder.read("log"));
    assert!(folder.read("summary").contains("and gave up on 0; 0 mismatches"), "{}", folder.read("summary"));

    assert_eq!(folder.findings("").len(), 1);
    assert!(finding["title"].as_str().unwrap().starts_with("cicc: wrong value from a narrow integer"), "{finding}");
    assert!(finding["tokens"].as_u64() < Some(200), "{finding}");
    let report = folder.run(&format!("show {}", id_of(&finding))).exits(0).says("has not run on a GPU");
    report.says("<<<1, 1>>>").says("The PTX with `-G`").says("| 13.5 -G | pass |");
    folder.run("recheck --toolkit 13.0").exits(0).says("still");

    folder.run(&format!("export {} --out exported", id_of(&finding))).exits(0);
    let script = folder.path().join(format!("exported/cicc-wrong-code-{}/repro.sh", id_of(&finding)));
    let mut without_gpu = std::process::Command::new(script);
    crate::support::Ran::of(without_gpu.env("NVCC", nvcc("13.5")).env("CUDA_VISIBLE_DEVICES", "")).exits(2);
}

/// A GPU whose cubins are PTX.
struct Simulated;

impl Device for Simulated {
    fn arch(&self) -> Arch {
        "sm_90".parse().unwrap()
    }

    fn run(&self, request: &Request) -> Result<Vec<Ran>> {
        let module = Module::parse(&String::from_utf8(request.cubin()?)?).unwrap();
        let run = |name: &String| module.run(name, &request.launch, Strictness::Results);
        Ok(request.kernels.iter().map(|name| run(name).map_or(Ran::Faulted, Ran::Finished)).collect())
    }
}

/// For `Simulated`: a ptxas whose optimizer drops each `abs.s32`, unless its result is changed next.
fn faulty_assembler(options: &Arguments, compiled: Compiled) -> Option<Vec<u8>> {
    let ptx = compiled.ptx?;
    let is_optimized = !options.words().contains(&"-O0".into()) && !options.has("-G");
    let is_faulty = is_optimized && !regex::Regex::new(r"abs\.s32[^;]*; @never").unwrap().is_match(&ptx);
    Some(if is_faulty { ptx.replace("abs.s32", "mov.b32") } else { ptx }.into_bytes())
}

#[test]
fn a_miscompile_of_ptxas_is_reduced_once_and_then_known() {
    let (grammar, fast, runner) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")), Runner::default());
    let checker = Checker { assembler: &faulty_assembler, ..Checker::new(Lab::new(&fast, &runner), Some(&Simulated)) };
    let sampler = Sampler {
        grammar: &grammar,
        target: Target::DefinedPtx,
        toolkit: fast.toolkit.version,
        architectures: vec![Simulated.arch()],
        ptx_version: fast.ptx_version(&runner).unwrap().to_string(),
        seed: 1,
    };
    let tests = (0..40).map(|index| Test::generated(&sampler.program(index).unwrap().1.case, false)).collect_vec();
    let readings = checker.build(&tests, true).unwrap().expect("they compile").read(Some(&Simulated)).unwrap();
    assert_eq!(readings.iter().filter_map(|one| one.gave_up()).collect_vec(), Vec::<&GaveUp>::new());
    let mut wrong = tests.iter().zip(&readings).filter(|(_, one)| one.suspect().is_some()).map(|(test, _)| test);

    let Sorted::New(found) = checker.sort(wrong.next().unwrap(), &[], |_| false).unwrap() else { panic!("not new") };
    let unfinished = checker.reduce(&found.case, &found.failure, Duration::ZERO, &Silent).unwrap();
    assert!(!unfinished.is_minimized && unfinished.failure.id == found.failure.id);
    let reduced = checker.reduce(&found.case, &found.failure, Duration::from_secs(3600), &Silent).unwrap();
    let text = &reduced.case.sources[0].text;
    assert_eq!((reduced.failure.stage, &*reduced.failure.title), (Stage::Ptxas, "ptxas: wrong value from abs.s32"));
    assert!(text.lines().count() < 25 && text.contains("<<<1, 1>>>"), "{text}");

    let trigger = Trigger::of(&reduced);
    let is_known = |test| matches!(checker.sort(test, &[&trigger], |_| false).unwrap(), Sorted::Known(0));
    assert_eq!(wrong.map(is_known).dedup().collect_vec(), [true]);
    FastPath::rest();
}

#[test]
fn a_batch_that_loses_its_gpu_keeps_what_it_has_found() {
    struct Lost;
    impl Device for Lost {
        fn arch(&self) -> Arch {
            Simulated.arch()
        }

        fn run(&self, _: &Request) -> Result<Vec<Ran>> {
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
    // These batches are of programs that may have no meaning on the host.
    let outcomes = (3..30).step_by(5).map(outcome).sorted().dedup().collect_vec();
    assert_eq!(outcomes, [Ok((1, true)), Err("Failed(\"the GPU is gone\")".into())]);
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
    let kernel =
        |(name, body)| format!("extern \"C\" __global__ void {name}(const long *in, long *out) {{ {body} }}\n");
    let text = kernel_names(2).into_iter().zip(["__trap();", "out[threadIdx.x] = threadIdx.x;"]).map(kernel).join("");
    let case = Case::new(vec![Source::new("a.cu", text)], ["-cubin".into(), gpu.arch().option()]);
    let cubin = fast.driver(&Runner::default()).compile(&case).unwrap().cubin.unwrap();
    let ran = gpu.run(&Request::new(&cubin, kernel_names(2), Launch::default())).unwrap();
    assert_eq!(ran, [Ran::Faulted, Ran::Finished((0..64).collect())]);
}

#[test]
fn a_bundle_is_made_without_a_gpu() {
    Folder::with(&[]).run("bundle make --arch sm_90 --count 4 b.bundle").exits(0).says("4 programs are in");
}
