//! Failures whose trigger is inside a library, and reductions that have to go another way than the usual one.

use std::process::Command;

use ciccada::syntax::count_tokens;
use nix::sys::signal::Signal;

use crate::support::*;

#[test]
fn a_trigger_behind_a_librarys_traits_ends_as_plain_code_that_other_compilers_accept() {
    let (case, folder) = (Case::named("minimize/layered-library"), Folder::with(&[]));
    let original = case.run(&["check", "--json"]).json();
    case.run(&["minimize", "--no-matrix", "--jobs", "2", "--out", folder.path().to_str().unwrap()]).exits(0);
    let source = folder.read("repro.cu");
    assert_eq!(folder.json("report.json")["id"], original["finding"]["id"]);
    assert!(count_tokens(&source) as u64 <= case.target_tokens.unwrap(), "{source}");
    for compiler in ["g++", "clang++"] {
        let options =
            ["-fsyntax-only", "-std=c++17", "-D__device__=", "-D__host__=", "-D__global__=", "-x", "c++", "repro.cu"];
        Ran::of(Command::new(compiler).current_dir(folder.path()).args(options)).exits(0);
    }
}

/// No release of nvcc is known to need a header's name for a failure, so its host compiler is made to.
#[test]
fn a_failure_that_preprocessing_hides_is_reduced_as_it_was_written_and_stays_private() {
    let source = "#include \"named.h\"\nint unrelated(int a) { return a + 1; }\n";
    let folder = Folder::with(&[("src/named.h", "int declared;\n"), ("src/a.cu", source)]);
    write_crashing_host_compiler(&folder, "picky-g++", "named.h", 3);
    folder
        .run("minimize --no-matrix --out out -- nvcc -ccbin ./picky-g++ -c src/a.cu")
        .exits(0)
        .says("still needs your headers");
    assert_eq!(folder.read("out.private/repro.cu").trim(), "#include \"named.h\"");
    assert!(!folder.path().join("out/repro.cu").exists());
}

#[test]
fn ctrl_c_during_a_hang_keeps_what_was_reached() {
    let case = Case::named("classify/hang-overaligned-by-value");
    let filler: String = (0..40).map(|index| format!("int filler{index}(int a) {{ return a + {index}; }}\n")).collect();
    let source = filler + &std::fs::read_to_string(case.folder.join("case.cu")).unwrap();
    let folder = Folder::with(&[("case.cu", &source)]);
    let mut command = folder.command("minimize --no-matrix --jobs 1 --hang-after 3s --out out -- nvcc");
    let running = folder.start(command.args(&case.args), "log");
    let tokens = |name: &str| std::fs::read_to_string(folder.path().join(name)).ok().map(|text| count_tokens(&text));
    let reached =
        eventually("a smaller case", || tokens("out.private/repro.cu").filter(|&size| size < count_tokens(&source)));
    assert_eq!(running.end_with(Signal::SIGINT), Some(0), "{}", folder.read("log"));
    assert!(tokens("out/repro.cu").or(tokens("out.private/repro.cu")).unwrap() <= reached);
}
