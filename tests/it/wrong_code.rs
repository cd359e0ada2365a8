//! The search for wrong code.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ciccada::campaign::{Batch, Job, JobResult, Worker};
use ciccada::execute::gpu::{Device, Gpu, Ran, Request};
use ciccada::execute::{Launch, kernel_names};
use ciccada::generate::{Grammar, Options, Target};
use ciccada::minimize::Silent;
use ciccada::nvcc::{Case, FastPath};
use ciccada::process::{Runner, Stop};
use ciccada::syntax::Source;
use ciccada::toolkit::Arch;
use itertools::Itertools;

use crate::support::*;

#[test]
fn a_batch_that_loses_its_gpu_keeps_what_it_has_found() {
    struct Lost;
    impl Device for Lost {
        fn arch(&self) -> Arch {
            "sm_90".parse().unwrap()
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
