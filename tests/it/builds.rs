//! The ways in: build logs, device links, and the commands of other tools.

use std::process::Command;

use ciccada::nvcc::Arguments;

use crate::support::*;

/// Crashes ptxas from 12.4 to 13.5.
const PTX: &str = ".version 8.4\n.target sm_90\n.address_size 64\n.entry k() { .reg .b32 r; .local .b32 v; atom.add.u32 r, [v], 1; }\n";
const FUNCTION: &str = "extern \"C\" __device__ int gain(int);\n__global__ void k(int *io) { *io = gain(*io); }\n";
const VARIABLE: &str = "extern \"C\" { __device__ int gain = 1; }\n";

fn shell(folder: &Folder, line: &str) -> Ran {
    let path = format!("{}/bin:{}", toolkit("13.5").root().display(), std::env::var("PATH").unwrap());
    Ran::of(Command::new("sh").args(["-c", line]).env("PATH", path).current_dir(folder.path()))
}

/// The report of a minimization that may write nothing in `folder`.
fn minimized(folder: &Folder, line: &str) -> (Ran, Folder) {
    let (before, out) = (folder.snapshot(), Folder::with(&[]));
    let ran = folder.run(&format!("minimize --no-matrix --out '{}/report' {line}", out.path().display())).exits(0);
    assert_eq!(folder.snapshot(), before);
    repro_script(&out.path().join("report"), "13.5").exits(0);
    (ran, out)
}

#[test]
fn of_the_failures_in_a_log_of_ninja_the_crash_is_taken() {
    let rules = "rule nvcc\n  command = nvcc -cubin -arch=sm_90 --keep $in -o $out\nrule other\n  command = touch ran; false\n\
                 build typo.cubin: nvcc ../typo.ptx\nbuild crash.cubin: nvcc ../crash.ptx\nbuild other.o: other\n";
    let folder = Folder::with(&[("crash.ptx", PTX), ("typo.ptx", ""), ("build/build.ninja", rules)]);
    shell(&folder, "(cd build; ninja -j1 -k0) >log; rm build/ran");
    let (ran, out) = minimized(&folder, "log");
    ran.says("from the log: crash.cubin").says("takes one of them: typo.cubin");
    assert_eq!(out.json("report/report.json")["stage"], "ptxas");
    folder.run("minimize log --step typo").exits(1).says("from the log: typo.cubin");
    folder.run("minimize log --step absent").exits(2).says("crash.cubin, typo.cubin");
}

#[test]
fn a_log_without_the_command_is_completed_from_the_database() {
    let makefile = "crash.cubin:\n\t@nvcc -cubin -arch=sm_90 ../crash.ptx -o $@\n";
    let folder = Folder::with(&[("crash.ptx", PTX), ("build/Makefile", makefile), ("empty.log", "")]);
    shell(&folder, "make -C build >log 2>&1");
    folder.run("minimize log").exits(2).says("VERBOSE=1");
    folder.run("minimize empty.log").exits(2).says("no failed step");
    let entry = r#"[{"directory": ".", "file": "../crash.ptx", "command": "nvcc -cubin -arch=sm_90 ../crash.ptx -o crash.cubin"}]"#;
    folder.write("build/compile_commands.json", entry);
    minimized(&folder, "log");
}

#[test]
fn a_device_link_is_traced_to_the_sources_that_it_needs() {
    let makefile = "TARGETS = -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90\n\
                    link.o: a/unit.o libb.a\n\tnvcc $(TARGETS) --cudadevrt none -dlink a/unit.o -L. -lb -o $@\n\
                    libb.a: spare.o b/unit.o\n\tar rcs $@ $^\nspare.o:\n\tcc -c -x c /dev/null -o $@\n\
                    %.o: %.cu\n\tcd $(@D) && nvcc $(TARGETS) -dc unit.cu\n";
    let folder = Folder::with(&[("Makefile", makefile), ("a/unit.cu", VARIABLE), ("b/unit.cu", FUNCTION)]);
    shell(&folder, "make >whole.log 2>&1; make >link.log 2>&1");
    folder.run("minimize link.log").exits(2).says("unit.o in").says("compile_commands.json");
    let (ran, out) = minimized(&folder, "whole.log");
    ran.says("needs 2 of its 3 objects");
    let report = out.json("report/report.json");
    assert!(report["stage"] == "nvlink" && report["tokens"].as_u64() < Some(50), "{report}");
}

#[test]
fn a_pasted_line_is_read_as_a_shell_reads_it() {
    let folder = Folder::with(&[("src/a b.ptx", PTX)]);
    let check = |line: &str| Ran::of(folder.command("check --").arg(line));
    check("cd src; time nvcc -cubin \\\n -arch=sm_90 'a b.ptx' 2>&1 | tee log").exits(1).says("ptxas: SIGSEGV");
    check("nvcc -cubin -arch=sm_90 'a b.ptx'").exits(2).says("written for another folder").says("/src';");
    assert_eq!(folder.snapshot().len(), 1);
}

#[test]
fn the_ptxas_that_another_compiler_calls_is_reached() {
    let kernel = r#"__attribute__((global)) void k() { asm volatile("{ .reg .b32 r; .local .b32 v; atom.add.u32 r, [v], 1; }"); }"#;
    let folder = Folder::with(&[("a.ptx", PTX), ("a.cu", kernel)]);
    let ptxas = toolkit("13.5").root().join("bin/ptxas");
    std::os::unix::fs::symlink(&ptxas, folder.path().join("ptxas-blackwell")).unwrap();
    folder.write(
        "log",
        "Repro command: ./ptxas-blackwell -lineinfo -v --opt-level 3 --gpu-name=sm_90a a.ptx -o a.ptx.o\n",
    );
    minimized(&folder, "log");
    let clang =
        "clang++ -O2 -MD -c a.cu --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -Xclang -target-feature -Xclang +ptx70";
    let (_, out) = minimized(&folder, &format!("-- {clang} '--ptxas-path={}'", ptxas.display()));
    assert!(out.read("report/repro.ptx").contains("atom"));
}

#[test]
fn ptx_of_the_newest_release_is_tried_on_older_ones() {
    let folder = Folder::with(&[("a.ptx", &PTX.replace("8.4", "9.5"))]);
    folder.run("minimize --also 13.0 -- ptxas -arch sm_90 a.ptx").exits(0);
    let report = folder.json("ciccada-report/report.json");
    let cells = report["matrix"].as_array().unwrap();
    let is_oldest =
        |cell: &&serde_json::Value| cell["toolkit"] == "13.0" && cell["arch"] == "sm_75" && cell["debug"] == false;
    assert_eq!(cells.iter().find(is_oldest).unwrap()["outcome"], "same");
}

#[test]
fn kokkoss_wrapper_is_asked_for_its_command() {
    let wrapper = "#!/bin/sh\n[ \"$1\" = --show ] || exit 1\necho 'nvcc_wrapper - *warning*'\n\
                   echo nvcc -ccbin $NVCC_WRAPPER_DEFAULT_COMPILER -arch=sm_90 -cubin $3 '&&' nvcc -M $3 -o a.d\n";
    let folder = Folder::with(&[("a.ptx", PTX), ("nvcc_wrapper", wrapper)]);
    folder
        .run("check -- kokkos_launch_compiler ./nvcc_wrapper g++ g++ -DKOKKOS_DEPENDENCE a.ptx")
        .exits(1)
        .says("SIGSEGV");
}

#[test]
fn a_kernel_for_nvrtc_is_reduced_with_its_headers() {
    let kernel = r#"__global__ void f(int *p) { asm volatile("mbarrier.pending_count.b64 %0, 5;" : "=r"(*p)); }"#;
    let header = format!("#if defined(__CUDACC_RTC__) && BROKEN\n{kernel}\n#endif\n");
    let folder = Folder::with(&[("a.cu", "#include <table.h>\n__global__ void k() {}\n"), ("inc/table.h", &header)]);
    let (_, out) = minimized(&folder, "--nvrtc a.cu -- --gpu-architecture=sm_90 -I inc -DBROKEN -default-device");
    assert_eq!(out.json("report/report.json")["stage"], "nvrtc");
}

#[test]
fn a_tool_without_a_stage_crashes_like_any_other() {
    let nvcc = format!("#!/bin/sh\ncase $* in *crash.cu*) kill -SEGV $$ ;; esac\nexec '{}' \"$@\"\n", nvcc("13.5"));
    let folder = Folder::with(&[("nvcc", &nvcc), ("crash.cu", "")]);
    let verdict = folder.run("check --json -- ./nvcc -ptx crash.cu").exits(1).json();
    assert_eq!([&verdict["finding"]["stage"], &verdict["finding"]["kind"]], ["nvcc", "signal"]);
}

#[test]
fn both_names_of_each_option_are_one_option() {
    let help = Ran::of(Command::new(nvcc("13.5")).arg("--help")).stdout;
    let pattern = regex::Regex::new(r"(?m)^(--\S+) .*\((-\S+)\)").unwrap();
    let read = |name: &str| {
        Arguments::parse([name, "next"]).0.into_iter().map(|option| (option.name, option.value)).collect::<Vec<_>>()
    };
    let names: Vec<_> = pattern.captures_iter(&help).map(|found| found.extract::<2>().1).collect();
    assert!(names.len() > 100);
    names.iter().for_each(|[long, short]| assert_eq!(read(long), read(short), "{long}"));
    assert_eq!(read("-lto"), read("-dlto"));
}

#[test]
fn a_scripted_reduction_follows_includes_and_ends_in_a_report() {
    let library = Folder::with(&[(
        "lib/sum.h",
        "#pragma once\n#include <stddef.h>\nint spare;\nsize_t sum() { return HALF / 0; }\n",
    )]);
    let script = format!(
        "#!/bin/sh\ncc -fsyntax-only -DHALF=2 -I'{}' a.c 2>&1 | grep -q 'division by zero'\n",
        library.path().display()
    );
    let folder = Folder::with(&[
        ("a.c", "#include \"own.h\"\nint other;\n"),
        ("own.h", "#include <lib/sum.h>\n"),
        ("t.sh", &script),
    ]);
    folder.run("minimize --test t.sh --out out a.c").exits(0);
    let reduced = folder.read("out/a.c");
    assert!(reduced.contains("/ 0") && !reduced.contains("sum.h") && !reduced.contains("spare"), "{reduced}");
    assert!(folder.read("out/report.md").contains(reduced.trim()));
    drop(library);
    repro_script(&folder.path().join("out"), "13.5").exits(0);
    folder.write("out/a.c", "");
    repro_script(&folder.path().join("out"), "13.5").exits(1);
}
