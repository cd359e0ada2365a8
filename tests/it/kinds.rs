//! The failures that only a comparison shows: rejections of valid code, wrong results, and regressions in cost.

use std::process::Command;

use serde_json::json;

use crate::support::*;

#[test]
fn valid_code_that_is_rejected_is_a_finding_and_a_restriction_is_none() {
    let entries = std::fs::read_dir(repository().join("tests/cases/rejected")).unwrap().flatten();
    let mut findings = 0;
    for entry in entries.filter(|entry| entry.path().is_dir()) {
        let case = Case::named(&format!("rejected/{}", entry.file_name().display()));
        let answer = case.run(&["check", "--json"]).json();
        if let Some(stage) = &case.stage {
            assert_eq!([&answer["finding"]["stage"], &answer["finding"]["kind"]], [stage, &case.kind], "{entry:?}");
            findings += 1;
        } else {
            assert_eq!(answer, json!({ "verdict": "rejected" }), "{entry:?}");
        }
    }
    assert_eq!(findings, 6);
}

#[test]
fn an_ordinary_mistake_is_no_finding() {
    toolkit("13.0");
    for mistake in std::fs::read_to_string(repository().join("tests/cases/rejected/mistakes.txt")).unwrap().lines() {
        let answer = Folder::with(&[("a.cu", mistake)]).run("check --json -- nvcc -c a.cu").json();
        assert_eq!(answer["verdict"], "rejected", "{mistake}");
    }
}

#[test]
fn wrong_code_that_a_library_chooses_for_nvcc_is_named_and_is_no_finding() {
    let header = "#pragma once\n#ifndef __NVCC__\nconstexpr\n#endif\nint one() { return 1; }\n";
    let folder = Folder::with(&[("one.h", header), ("a.cu", "#include \"one.h\"\nconstexpr int a = one();")]);
    folder.run("minimize -- nvcc -c a.cu").exits(1).says("compiles with -U__NVCC__").says("one.h:2");
}

#[test]
fn a_rejection_keeps_its_message_and_its_witnesses() {
    let source = "__global__ void k(int *p) { __syncthreads(); p[threadIdx.x] = 1; }\nvoid launch() { k<<<1, 1>>>(nullptr); }\n\
        struct Pinned { Pinned(int); Pinned(Pinned &&) = delete; };\nvoid *make(int size) { return new auto(Pinned(size + 1)); }\n";
    let folder = Folder::with(&[("a.cu", source)]);
    folder.run("minimize --no-matrix --out out -- nvcc -c -std=c++20 -arch=sm_90a a.cu").exits(0).says("accepted by");
    let (report, text, out) = (folder.json("out/report.json"), folder.read("out/report.md"), folder.path().join("out"));
    assert_eq!([&report["kind"], &report["input"]], ["rejects-valid", "valid"]);
    assert_eq!(report["args"], json!(["-c", "repro.cu"]));
    assert!(report["tokens"].as_u64().unwrap() < 35, "{text}");
    assert!(["deleted function", "clang version"].iter().all(|part| text.contains(part)), "{text}");
    for compiler in ["g++", "clang++"] {
        Ran::of(Command::new(compiler).current_dir(&out).args("-fsyntax-only -std=c++17 -x c++ repro.cu".split(' ')))
            .exits(0);
    }
    repro_script(&out, "13.5").exits(0);
    for no_nvcc in ["/bin/true", "/bin/false"] {
        Ran::of(Command::new(out.join("repro.sh")).env("NVCC", no_nvcc)).exits(2);
    }
    folder.write("out/repro.cu", "int a = b;");
    repro_script(&out, "13.5").exits(2).says("another way");
    folder.write("out/repro.cu", "int a;");
    repro_script(&out, "13.5").exits(1);
}

#[test]
fn a_crash_that_depends_on_a_macro_keeps_working_without_it() {
    let (case, folder) = (Case::named("run/release-only"), Folder::with(&[]));
    case.run(&["minimize", "--run", "--no-matrix", "--out", folder.path().to_str().unwrap()]).exits(0);
    assert_eq!(folder.json("report.json")["culprit_flags"], json!(["-DNDEBUG"]), "{}", folder.read("report.md"));
    repro_script(folder.path(), "13.5").exits(0);
    folder.write("repro.sh", folder.read("repro.sh").replace("-DNDEBUG", ""));
    repro_script(folder.path(), "13.5").exits(1);
}

#[test]
fn results_that_differ_through_no_fault_of_a_compiler_get_their_cause() {
    let overflow = "int main(int n, char **) { volatile int a = 0x7fffffff; a = a + n; }";
    let address = "#include <stdio.h>\n#include <unistd.h>\nint main() { printf(\"%d\", getpid()); }";
    for (source, cause) in [(overflow, "program"), (address, "run-to-run")] {
        let answer = Folder::with(&[("a.cu", source)]).run("check --json --run -- nvcc -O2 a.cu").exits(0).json();
        assert_eq!(answer["cause"], cause, "{answer}");
    }
}

#[test]
fn results_on_a_gpu_get_their_cause() {
    if ciccada::execute::gpu::Gpu::open(BINARY.as_ref()).is_err() {
        return eprintln!("SKIPPED: there is no GPU");
    }
    let answer = |name: &str| Case::named(&format!("results/{name}")).run(&["check", "--json", "--run"]).json();
    assert_eq!(answer("missing-barrier")["cause"], "program");
    assert_eq!(answer("fused-multiply")["cause"], "rounding");
    assert_eq!(answer("peak-meter")["finding"]["stage"], "ptxas");
}

/// No release is known to miscompile host code, so the host compiler is made to.
#[test]
fn a_wrong_result_without_device_work_is_blamed_and_reduced() {
    let compiler = "#!/bin/sh\ncase \"$*\" in *-O2*) for word; do case $word in *.cudafe1.cpp) sed -i s/4321/4322/ \"$word\";; esac; done;; esac\nexec g++ \"$@\"\n";
    let folder = Folder::with(&[("wrong/g++", compiler), ("a.cu", "int spare; int main() { return 4321 & 7; }")]);
    folder
        .run("minimize --run --no-matrix --out out -- nvcc -ccbin ./wrong/g++ -O2 a.cu")
        .exits(0)
        .says("as it does with -O0")
        .says("clean under");
    let report = folder.json("out/report.json");
    assert_eq!([&report["kind"], &report["stage"]], ["wrong-code", "host"]);
    assert!(!folder.read("out/repro.cu").contains("spare") && report["culprit_flags"].to_string().contains("-O2"));
}

#[test]
fn a_service_reduces_a_regression_with_its_gap_and_finds_witnesses_in_its_sandbox() {
    let (case, folder) = (Case::named("regression/column-maximum"), Folder::with(&[]));
    folder.write("case.cu", std::fs::read(case.folder.join("case.cu")).unwrap());
    folder.write("valid.cu", "struct A { A(); A(A &&) = delete; }; auto a = new auto(A());");
    let service = Service::start(&folder, &format!("{NO_FUZZING}toolkits = ['13.5', '13.0']\n"), "");
    service.client("submit --out valid -- nvcc -c valid.cu").exits(0).says("rejects valid code").says("clang version");
    assert!(folder.read("valid/report.md").contains("It fails alike"));
    service.client(&format!("submit --baseline 13.0 --out out -- nvcc {}", case.args.join(" "))).exits(0);
    let (report, out) = (folder.json("out/report.json"), folder.path().join("out"));
    let [before, now] = ["baseline", "now"]
        .map(|side| report["analysis"]["failure"]["comparison"]["cost"]["cost"][side].as_u64().unwrap());
    assert!(report["kind"] == case.kind && now >= before + 8 && report["tokens"].as_u64().unwrap() < 70, "{report}");
    assert!([before, now].iter().all(|figure| folder.read("out/report.md").contains(&format!("{figure} registers"))));
    repro_script(&out, "13.5").exits(0);
    repro_script(&out, "13.0").exits(1);
}

/// The nvcc here is slow on purpose, since no small file is known to take several times as long with 13.5 as with 13.0.
#[test]
fn a_regression_in_compile_time_has_both_figures() {
    let burn = "awk 'BEGIN { for (i = 0; i < 12e7; i++) sum += i }'";
    let slow =
        format!("#!/bin/sh\ncase \"$*\" in *--dryrun*) ;; *slow.cu*) {burn};; esac\nexec '{}' \"$@\"\n", nvcc("13.5"));
    let folder = Folder::with(&[("bin/nvcc", &slow), ("slow.cu", ""), ("quick.cu", "")]);
    let answer =
        |name: &str| folder.run(&format!("check --json --baseline 13.0 -- ./bin/nvcc -ptx -arch=sm_80 {name}")).json();
    assert_eq!(answer("slow.cu")["comparison"]["cost"]["measure"], "time");
    assert_eq!(answer("quick.cu")["verdict"], "pass");
}
