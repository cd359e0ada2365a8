use std::process::Command;

use ciccada::syntax::count_tokens;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::*;

const PROJECT: [(&str, &str); 3] = [
    (
        "include/secret/table.h",
        "#pragma once\n#include <cstdio>\n#define ORIGIN(table) ((table) - FIRST)\n__device__ int payroll_table[8]; // confidential\n",
    ),
    (
        "src/main file.cu",
        "#include <secret/table.h>\n__device__ int *payroll_origin = ORIGIN(payroll_table);\n__global__ void report_payroll() { printf(\"confidential %d\", payroll_origin[1]); }\n",
    ),
    ("build/includes.rsp", "-I../include"),
];

/// Minimizes one of the cases, and checks all that its `case.toml` promises but the time.
fn minimized(name: &str) -> (Folder, Value) {
    let (case, folder) = (Case::named(name), Folder::with(&[]));
    let original = case.run(&["check", "--json"]).json();
    case.run(&["minimize", "--no-matrix", "--jobs", "2", "--out", folder.path().to_str().unwrap()]).exits(0);
    let (report, source) = (folder.json("report.json"), folder.read("repro.cu"));
    assert_eq!(report["id"], original["finding"]["id"]);
    assert!(count_tokens(&source) as u64 <= case.target_tokens.unwrap() && !source.contains("#include"), "{source}");
    assert_eq!(report["tokens"], count_tokens(&source));
    repro_script(folder.path(), &case.toolkit).exits(0);
    if let Some(version) = &case.passes_on {
        repro_script(folder.path(), version).exits(1).says("exit status 0");
    }
    (folder, report)
}

#[test]
fn a_users_file_keeps_its_bug_and_gives_up_the_others_met_on_the_way() {
    let (folder, report) = minimized("minimize/ledger");
    assert_eq!(report["culprit_flags"], serde_json::json!(["--expt-relaxed-constexpr"]));
    assert!(std::fs::read_dir(folder.path().join("other")).unwrap().count() >= 1);
    let control = Command::new(nvcc("13.5"))
        .current_dir(folder.path())
        .args(["-ptx", "--expt-relaxed-constexpr", "-arch=sm_80", "control.cu"])
        .status();
    assert!(control.unwrap().success());
}

#[test]
fn a_functor_is_freed_from_its_library_and_ptxas_gets_its_own_input() {
    let (folder, _) = minimized("minimize/cub-barrier");
    folder.run("check -- nvcc -cubin -arch=sm_90 repro.ptx").exits(1).says("C7907");
}

#[test]
fn a_trigger_inside_a_library_is_found() {
    minimized("minimize/library-only");
}

/// Only the compiler can say with which types the library calls the functor.
#[test]
fn a_generic_functor_is_called_from_a_fresh_kernel_with_its_real_types() {
    assert!(minimized("minimize/thrust-generic").1["oracle_calls"].as_u64() < Some(400));
}

#[test]
fn host_code_among_containers_is_reduced_and_stays_valid() {
    assert_eq!(minimized("minimize/mesh-stl").1["input"], "valid");
}

#[test]
fn a_reduced_case_keeps_the_failure_on_older_releases() {
    let (case, folder) = (Case::named("classify/class-nttp-kernel-stub"), Folder::with(&[]));
    case.run(&["minimize", "--also", "13.0", "--out", folder.path().to_str().unwrap()]).exits(0);
    assert!(folder.read("report.md").contains("13.0, 13.5."), "{}", folder.read("report.md"));
    let generated = folder.json("report.json")["analysis"]["generated_lines"].as_str().unwrap().to_owned();
    assert!(generated.contains("__device_stub__") && folder.read("report.md").contains(&generated), "{generated}");
}

#[test]
fn a_build_systems_command_leaves_the_project_untouched_and_unnamed() {
    let (folder, out) = (Folder::with(&PROJECT), Folder::with(&[]));
    let command = "ccache nvcc -forward-unknown-to-host-compiler -DFIRST=1 --options-file includes.rsp -O3 -Xcompiler=-fPIC,-Wall \
        --generate-code=arch=compute_80,code=[compute_80,sm_80] -gencode arch=compute_90,code=sm_90 -MD -MT a.o -MF a.o.d -x cu -c '../src/main file.cu' -o a.o";
    let entry = serde_json::json!([{ "directory": folder.path().join("build"), "file": "../src/main file.cu", "command": command }]);
    folder.write("build/compile_commands.json", format!("\u{feff}{entry}\r\n"));
    let before = folder.snapshot();
    Ran::of(folder.command("minimize --no-matrix --compile-commands build 'src/main file.cu' --out").arg(out.path()))
        .exits(0);
    assert_eq!(folder.snapshot(), before);
    assert_eq!(out.json("report.json")["args"], serde_json::json!(["-cubin", "repro.cu"]));
    for (path, bytes) in out.snapshot() {
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            !["payroll", "confidential", "my work", "/root", "/home"].iter().any(|private| text.contains(private)),
            "{path:?}:\n{text}"
        );
    }
}

#[test]
fn files_as_people_save_them_reduce_alike() {
    let folder = Folder::with(&[("clean.cu", CRASHER)]);
    let saved = b"\xef\xbb\xbf// caf\xe9\r\n%:define N 8\r\nusing gr\xc3\xb6\xc3\x9fe = int;\r\n__device__ gr\xc3\xb6\xc3\x9fe a<:N:>;\r\nconst char *s = R\"(a\")\";\r\n__dev\\\r\nice__ int *p = a - 1;";
    folder.write("it's saved.cu", saved);
    folder.run("minimize --no-matrix --out a -- nvcc -c clean.cu").exits(0);
    folder.run("minimize --no-matrix --out b -- nvcc -c \"it's saved.cu\"").exits(0);
    let [clean, saved] = ["a", "b"].map(|out| folder.json(&format!("{out}/report.json")));
    assert_eq!([&clean["id"], &clean["tokens"]], [&saved["id"], &saved["tokens"]]);
}

#[test]
fn bare_carriage_returns_end_lines_and_pasted_quotes_are_named() {
    let folder = Folder::with(&[
        ("mac.cu", &format!("// old\n{CRASHER}").replace('\n', "\r")),
        ("web.cu", "// “fine”\nauto s = “a”;"),
    ]);
    folder.run("minimize --no-matrix -- nvcc -c mac.cu").exits(0).says("Parsing error");
    folder.run("minimize -- nvcc -c web.cu").exits(1).says("web.cu:2: `“` is a typographic quote");
}

#[test]
fn a_preprocessed_file_needs_no_command() {
    let folder = Folder::with(&[("a.cu", &format!("#include <cstdio>\n#include <array>\n{CRASHER}"))]);
    for (name, markers) in [("marked.ii", "-g"), ("bare.ii", "-Xcompiler=-P")] {
        Ran::of(Command::new(nvcc("13.5")).current_dir(folder.path()).args(["-E", markers, "a.cu", "-o", name]))
            .exits(0);
        folder.run(&format!("minimize --no-matrix --toolkit 13.5 {name}")).exits(0).says("Parsing error");
        assert!(folder.json("ciccada-report/report.json")["tokens"].as_u64() < Some(20));
    }
}

#[test]
fn a_file_without_a_command_is_searched_for_its_failure() {
    let case =
        |name: &str| std::fs::read_to_string(Case::named(&format!("classify/{name}")).folder.join("case.cu")).unwrap();
    let folder = Folder::with(&[
        ("fails.cu", &case("float128-increment")),
        ("healthy.cu", &case("healthy")),
        ("wrong.cu", &case("ordinary-error")),
    ]);
    folder.run("minimize --no-matrix --toolkit 13.5 fails.cu").exits(0).says("pre/post increment");
    folder.run("minimize --toolkit 13.5 --out none healthy.cu").exits(1).says("sm_90a").says("-G");
    folder.run("minimize --toolkit 13.5 --out none wrong.cu").exits(1).says("static assertion");
    assert!(!folder.path().join("none").exists());
}

#[test]
fn several_files_stay_several_where_the_linker_needs_them() {
    let (case, folder) = (Case::named("classify/nvlink-function-vs-variable"), Folder::with(&[]));
    case.run(&["minimize", "--no-matrix", "--out", folder.path().to_str().unwrap()]).exits(0);
    assert!(folder.read("repro2.cu").contains("extern"));
    assert_eq!(folder.json("report.json")["input"], "invalid");
    repro_script(folder.path(), "13.5").exits(0);
}

#[test]
fn a_hang_is_reduced_under_a_short_limit_and_confirmed_under_the_whole() {
    let (case, folder) = (Case::named("classify/hang-overaligned-by-value"), Folder::with(&[]));
    case.run(&["minimize", "--no-matrix", "--hang-after", "3s", "--out", folder.path().to_str().unwrap()]).exits(0);
    assert!(folder.json("report.json")["tokens"].as_u64() <= Some(45), "{}", folder.read("repro.cu"));
    repro_script(folder.path(), "13.5").exits(0);
}

#[test]
fn the_matrix_shows_releases_and_architectures() {
    let (case, folder) = (Case::named("classify/int128-mul-overflow"), Folder::with(&[]));
    case.run(&["minimize", "--also", "13.0", "--out", folder.path().to_str().unwrap()]).exits(0);
    let report = folder.json("report.json");
    let cell = |toolkit: &str, arch: &str| {
        report["matrix"]
            .as_array()
            .unwrap()
            .iter()
            .find(|cell| cell["toolkit"] == toolkit && cell["arch"] == arch)
            .unwrap()["outcome"]
            .clone()
    };
    assert_eq!([cell("13.5", "sm_80"), cell("13.5", "sm_100"), cell("13.0", "sm_80")], ["same", "pass", "pass"]);
    assert!(folder.read("report.md").contains("Affected: 13.5."));
}

#[test]
fn the_least_change_from_what_works_is_isolated() {
    let good = "__device__ int first;\n\n__device__ int a[8];\n__device__ int *p = a + 1;\n\n__device__ int last;\n";
    let folder = Folder::with(&[
        ("good/a.cu", good),
        ("a.cu", &good.replace("first", "one").replace("+ 1", "- BACK").replace("last", "two")),
    ]);
    let ran = folder
        .run("minimize --no-matrix --good good/a.cu --good-args '-DBACK=0 -lineinfo' -- nvcc -c -O2 -DBACK=1 -w a.cu")
        .exits(0);
    let ran = ran.says("+__device__ int *p = a - BACK;").says("+ -DBACK=1");
    assert!(!ran.stdout.contains("int one") && !ran.stdout.contains("+ -O2"), "{}", ran.stdout);
}

#[test]
fn a_crash_that_comes_and_goes_is_reported_with_its_rate() {
    // nvcc cannot be made to fail at random, so its host compiler does, two times in three.
    let folder = Folder::with(&[("a.cu", "int a = 7654321;")]);
    write_crashing_host_compiler(&folder, "flaky-g++", "7654321", 2);
    let rate = eventually("a run in which the crash does not always show", || {
        folder.run("minimize --no-matrix -- nvcc -ccbin ./flaky-g++ -c a.cu");
        let report = std::fs::read_to_string(folder.path().join("ciccada-report/report.json")).ok()?;
        serde_json::from_str::<Value>(&report).unwrap()["analysis"]["rate"].as_array().cloned()
    });
    assert!(rate[0].as_u64() < rate[1].as_u64() && folder.read("ciccada-report/repro.cu").contains("7654321"));
}

#[test]
fn ctrl_c_gives_a_report_and_the_same_command_goes_on() {
    let (case, folder) = (Case::named("minimize/layered-library"), Folder::with(&[]));
    let (out, private) = (folder.path().join("out"), folder.path().join("out.private"));
    let command = || {
        let mut command = ciccada(
            &case.folder,
            &["minimize", "--no-matrix", "--jobs", "1", "--out", out.to_str().unwrap(), "--", "nvcc"],
        );
        command.args(&case.args);
        command
    };
    let running = folder.start(&mut command(), "log");
    eventually("a first result on disk", || private.join("repro.cu").exists().then_some(()));
    assert_eq!(running.end_with(Signal::SIGINT), Some(0), "{}", folder.read("log"));
    assert!(folder.read("out.private/unfinished.md").contains("not fully reduced"));
    repro_script(&private, "13.5").exits(0);
    Ran::of(&mut command()).exits(0).says("resuming");
    assert!(!folder.read("out/report.md").contains("not fully reduced"));
}

#[test]
fn no_file_of_the_users_is_replaced_by_a_report() {
    let folder = Folder::with(&[("repro.cu", CRASHER), ("notes/report.md", "mine")]);
    folder.run("minimize --out . -- nvcc -c repro.cu").exits(2).says("would replace");
    folder.run("minimize --out notes -- nvcc -c repro.cu").exits(2).says("not from ciccada");
    assert_eq!([folder.read("repro.cu"), folder.read("notes/report.md")], [CRASHER, "mine"]);
}
