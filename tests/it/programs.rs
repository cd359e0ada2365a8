//! Programs that build and then crash, and other compilers through `--test`.

use ciccada::syntax::count_tokens;

use crate::support::*;

#[test]
fn the_flag_that_crashes_a_program_is_named_and_its_control_keeps_running() {
    let (case, folder) = (Case::named("run/link-flag"), Folder::with(&[]));
    case.run(&["minimize", "--run", "--no-matrix", "--out", folder.path().to_str().unwrap()]).exits(0);
    let report = folder.json("report.json");
    assert_eq!(report["phase"], case.phase.unwrap());
    assert_eq!(report["culprit_flags"], serde_json::json!(["-Xcompiler", "-static"]));
    assert!(report["args"].to_string().contains("-rdynamic") && report["tokens"].as_u64() <= Some(60), "{report}");
    assert!(folder.read("report.md").contains("not proof of a compiler bug"));
    repro_script(folder.path(), "13.5").exits(0);
}

#[test]
fn a_crash_in_a_shared_librarys_destructor_is_reduced_across_both_builds() {
    let (case, folder) = (repository().join("tests/cases/run/library-destructor"), Folder::with(&[]));
    let command = "nvcc -shared -Xcompiler -fPIC pool.cu -o libpool.so && nvcc main.cu -L. -lpool -o app && ./app 3";
    Ran::of(&mut ciccada(
        &case,
        &["minimize", "--run", "--no-matrix", "--out", folder.path().to_str().unwrap(), "--", command],
    ))
    .exits(0);
    let report = folder.json("report.json");
    assert_eq!(report["phase"], "at-exit");
    assert!(report["tokens"].as_u64() <= Some(75), "{report}");
    repro_script(folder.path(), "13.5").exits(0);
}

#[test]
fn nothing_runs_without_being_asked_to() {
    let folder = Folder::with(&[("a.cu", "int main() { __builtin_trap(); }")]);
    folder.run("minimize -- nvcc -run a.cu '&&' ./a.out").exits(1).says("this compiles");
}

#[test]
fn a_script_reduces_another_language() {
    let (case, out) = (repository().join("tests/cases/run/fortran"), Folder::with(&[]));
    let original = std::fs::read_to_string(case.join("case.f90")).unwrap();
    Ran::of(&mut ciccada(
        &case,
        &["minimize", "--test", "interesting.sh", "--out", out.path().to_str().unwrap(), "case.f90"],
    ))
    .exits(0);
    assert!(count_tokens(&out.read("case.f90")) * 3 <= count_tokens(&original), "{}", out.read("case.f90"));
    Ran::of(std::process::Command::new(case.join("interesting.sh")).current_dir(out.path())).exits(0);
}

#[test]
fn a_script_that_cannot_tell_is_refused() {
    let folder = Folder::with(&[("a.txt", "text"), ("always.sh", "#!/bin/sh\n"), ("never.sh", "#!/bin/sh\nexit 1")]);
    folder.run("minimize --test always.sh a.txt").exits(2).says("empty files");
    folder.run("minimize --test never.sh a.txt").exits(1).says("unchanged files");
}
