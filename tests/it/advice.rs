//! What `minimize` tells the user about their own files.

use std::process::Command;

use crate::support::*;

/// The reduced case compiles without `--expt-relaxed-constexpr`, but this file does not.
#[test]
fn a_workaround_holds_for_the_users_file_and_its_patch_applies() {
    let source = b"\xef\xbb\xbfconstexpr float least(float a, float b) { return a < b ? a : b; } // caf\xe9\r\n\
        constexpr int scratch_bytes(int n) { int buf[n]; return sizeof buf; }\r\n\
        __global__ void clamp(float *x, float hi) { *x = least(*x, hi); }\r\n\
        int plan(int n) { return scratch_bytes(n); }\r\n";
    let (folder, options) = (Folder::with(&[]), ["-cubin", "--expt-relaxed-constexpr", "my plan.cu"]);
    folder.write("my plan.cu", source);
    let ran =
        Ran::of(folder.command("minimize --no-matrix --jobs 1 --workarounds likely --out out -- nvcc").args(options))
            .exits(0)
            .says("likeliest first:\n  my plan.cu:2 in scratch_bytes\n")
            .says("1. take constexpr off scratch_bytes at my plan.cu:2");
    assert!(!ran.stdout.contains("leave out"), "{}", ran.stdout);
    assert_eq!(std::fs::read(folder.path().join("my plan.cu")).unwrap(), source);
    for (path, bytes) in folder.snapshot().iter().filter(|(path, _)| path.starts_with(folder.path().join("out"))) {
        let text = String::from_utf8_lossy(bytes);
        assert!(!text.contains("plan.cu") && !text.contains("scratch_bytes"), "{path:?}");
    }
    assert!(folder.read("out/repro.cu").contains("return sizeof"), "{}", folder.read("out/repro.cu"));

    let apply = ran.stdout.lines().find_map(|line| line.trim().strip_prefix("to apply it: ")).unwrap();
    Ran::of(Command::new("sh").current_dir(folder.path()).args(["-c", apply])).exits(0);
    Ran::of(Command::new(nvcc("13.5")).current_dir(folder.path()).args(options)).exits(0);
    assert_eq!(std::fs::read(folder.path().join("my plan.cu")).unwrap().len(), source.len() - 3);
}

#[test]
fn a_trigger_in_a_header_comes_with_the_line_that_leads_there() {
    let header = "#pragma once\ntemplate <class T> __device__ void step(T &value) {\n  ++value;\n}\n";
    let source = "#include \"../include/step.h\"\n\
        __global__ void advance(int *count, __float128 *time) {\n  step(*count);\n  step(*time);\n  step(*count);\n}\n";
    let folder = Folder::with(&[("include/step.h", header), ("src/a.cu", source)]);
    folder
        .run("minimize --no-matrix --jobs 1 --workarounds likely -- nvcc -cubin -arch=sm_100 src/a.cu")
        .exits(0)
        .says("likeliest first:\n  include/step.h:3 in step\n")
        .says("leads there:\n  src/a.cu:4 in advance\n")
        .says("1. write value += 1 at include/step.h:3");
    assert_eq!(folder.read("include/step.h"), header);
}
