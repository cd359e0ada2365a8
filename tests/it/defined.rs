//! Programs with one right answer, and the search for wrong code.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use base64::prelude::*;
use ciccada::compile::gpu::{Device, Gpu};
use ciccada::compile::{Case, Compiled, Extent, FastPath, Runner, Stage, run_on_host};
use ciccada::generate::{Generator, Grammar, Options, Sampler, Target, stand_alone};
use ciccada::minimize::parallel_map;
use ciccada::syntax::{Source, count_tokens};
use ciccada::triage::Lab;
use ciccada::triage::wrong_code::{Build, Builder, Builds, Checker, Comparison};
use itertools::Itertools;
use object::{Object, ObjectSection};

use crate::support::*;

#[test]
fn defined_programs_are_clean_under_sanitizers_and_agree_between_compilers() {
    const PER_FILE: usize = 20;
    let (grammar, toolkit) = (Grammar::load(&[]).unwrap(), toolkit("13.5"));
    let sampler = Sampler {
        grammar: &grammar,
        target: Target::Defined,
        toolkit: toolkit.version,
        architectures: toolkit.architectures,
        ptx_version: String::new(),
        seed: 1,
    };
    let indices = (0..amount("CICCADA_TEST_PROGRAMS", 40)).collect_vec();
    // Several programs share a file, since starting a compiler and linking cost more than one of them does.
    let check = |indices: &&[u64]| {
        let wrapped = |index: &u64| {
            format!(
                "#define checked checked{index}\nnamespace p{index} {{\n{}}}\n#undef checked\n",
                stand_alone(&sampler.program(*index).unwrap().1.case.sources[0].text, None).unwrap()
            )
        };
        let text = format!(
            "#include <stdio.h>\n{}int main() {{ {} }}",
            indices.iter().map(wrapped).join("").replace("int main()", "void run()").replace("return puts", "puts"),
            indices.iter().map(|index| format!("p{index}::run();")).join(" ")
        );
        let builds: [(&str, &[&str]); 3] = [
            ("g++", &["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]),
            ("g++", &["-O2"]),
            ("clang++", &["-O1"]),
        ];
        let outputs = builds.map(|(compiler, options)| {
            run_on_host(&Runner::default().with_limits(Runner::default().limits.scaled(6.0)), compiler, &text, options)
                .unwrap()
        });
        let errors = outputs
            .iter()
            .filter_map(|output| output.as_ref().err())
            .flat_map(|output| output.lines())
            .filter(|line| line.contains("error"))
            .take(3)
            .join("\n");
        let is_sound = outputs.iter().all_equal()
            && outputs[0].as_ref().is_ok_and(|output| output.lines().count() == 64 * indices.len());
        Ok((!is_sound).then(|| format!("programs {}..: {errors}", indices[0])))
    };
    let failures = parallel_map(2, &indices.chunks(PER_FILE).collect_vec(), check).unwrap();
    assert_eq!(failures.into_iter().flatten().join("\n"), "");
}

#[test]
fn what_generate_writes_builds_alone_for_the_host_and_for_the_device() {
    let folder = Folder::with(&[]);
    folder.run("generate --defined --seed 5 --out made").exits(0);
    let in_folder = |program: &str, words: &str| {
        Ran::of(std::process::Command::new(program).current_dir(folder.path()).args(words.split_whitespace())).exits(0)
    };
    in_folder("g++", "-std=c++20 -x c++ made/seed5-000000.cu -o host");
    assert_eq!(in_folder("./host", "").stdout.lines().count(), 64);
    in_folder(&nvcc("13.5"), "-std=c++20 made/seed5-000000.cu -o device");
}

#[test]
fn a_bundle_is_made_without_a_gpu() {
    Folder::with(&[]).run("bundle make --arch sm_90 --count 4 b.bundle").exits(0).says("4 programs are in");
}

#[test]
fn both_kinds_of_ptx_are_assembled_with_and_without_optimization() {
    let (grammar, fast) = (Grammar::load(&[]).unwrap(), FastPath::new(toolkit("13.5")));
    let (arch, version) = ("sm_90".parse().unwrap(), fast.toolkit.version);
    let sampler = Sampler {
        grammar: &grammar,
        target: Target::DefinedOnGpu,
        toolkit: version,
        architectures: vec![arch],
        ptx_version: String::new(),
        seed: 1,
    };
    let lab = Lab { fast: &fast, matrix: &[], runner: &Runner::default(), jobs: 1 };
    let built = Builds::new(lab, arch).build(&sampler.program(0).unwrap().1).unwrap().ok().unwrap();
    let cubins = serde_json::to_value(built).unwrap()["cubins"].as_array().unwrap().clone();
    let code_bytes = |pair: &serde_json::Value| {
        let cubin = BASE64_STANDARD.decode(pair[1].as_str().unwrap()).unwrap();
        let elf = object::File::parse(&*cubin).unwrap();
        elf.sections()
            .filter(|section| section.name().unwrap().starts_with(".text"))
            .map(|section| section.size())
            .sum::<u64>()
    };
    let [optimized, plain, debug, optimized_debug] = cubins.iter().map(code_bytes).collect_array().unwrap();
    assert!(optimized < plain && optimized_debug * 4 < debug * 3, "{optimized} {plain} {debug} {optimized_debug}");
    FastPath::rest();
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
        runner: &Runner::default(),
        jobs: std::thread::available_parallelism().unwrap().get(),
    };
    let sampler = Sampler {
        grammar: &grammar,
        target: Target::Defined,
        toolkit: fast.toolkit.version,
        architectures: vec![gpu.arch()],
        ptx_version: String::new(),
        seed: 1,
    };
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
            honest.verdict == ciccada::compile::Verdict::Pass
                && !honest.output.contains("wrong value")
                && !honest.output.contains("no GPU"),
            "{}",
            honest.output
        );
    }
    FastPath::rest();
}
