//! What a report may hold.

use std::os::unix::fs::MetadataExt;

use itertools::Itertools;

use crate::files::copy_format_1;
use crate::support::*;

/// The files in or below `subfolder` that have the word in their name or text.
fn files_with(word: &str, folder: &Folder, subfolder: &str) -> Vec<String> {
    let files = folder.snapshot().into_iter().filter_map(|(path, bytes)| {
        let name = path.strip_prefix(folder.path().join(subfolder)).ok()?.display().to_string();
        (name.contains(word) || String::from_utf8_lossy(&bytes).contains(word)).then_some(name)
    });
    files.collect()
}

#[track_caller]
fn assert_free_of(word: &str, folder: &Folder, subfolder: &str) {
    assert_eq!(files_with(word, folder, subfolder), [""; 0], "these hold `{word}`");
}

#[test]
fn a_run_keeps_only_what_its_crash_needs_and_says_what_that_is() {
    // The variable holds the number of the signal, so no reduction can do without it.
    let program = "char *getenv();\nint main() { raise(atoi(getenv(\"TUNING\"))); }";
    let folder = Folder::with(&[("main.c", program), ("secret.txt", "secret")]);
    let command =
        "nvcc -cudart none main.c -o secret_app && KEY=secret TUNING=8 ./secret_app secret.txt --token=secret";
    let ran = folder.run(&format!("minimize --no-matrix --run -- '{command}'")).exits(0);
    assert_free_of("secret", &folder, "ciccada-report");
    assert_free_of("KEY", &folder, "ciccada-report");
    ran.says("check them before you share it").says("environment: TUNING=8").says("getenv, raise, atoi, \"TUNING\"");
    repro_script(&folder.path().join("ciccada-report"), "13.5").exits(0);
}

#[test]
fn comments_and_names_in_assembly_do_not_reach_the_holders_of_the_token() {
    let source = r#"__global__ void k(int *out) {
        asm volatile("// secret plan\n\t.reg .b32 secret_count;"
                     "mbarrier.pending_count.b64 secret_count, 0; /* secret; */ mov.b32 %0, secret_count;" : "=r"(*out));
    }"#;
    let folder = Folder::with(&[("a.cu", source)]);
    let service = Service::start(&folder, NO_FUZZING, "");
    service.client("submit -- nvcc -c -arch=sm_90 a.cu").exits(0).says("C7907");
    assert_free_of("secret", &folder, "ciccada-report");
    let id = service.get("/api/findings")[0]["id"].as_str().unwrap().to_owned();
    let shown = service.get(&format!("/api/findings/{id}")).to_string();
    assert!(shown.contains("pending_count") && !shown.contains("secret"), "{shown}");
}

#[test]
fn an_unfinished_reduction_is_private_and_goes_on() {
    let folder = Folder::with(&[
        ("a.cu", "#include <own.h>\n__device__ int *p = secret_table - 1;"),
        ("include/own.h", "__device__ int secret_table[8];"),
    ]);
    let command = "-- nvcc -c -isystem include -DUNUSED=secret a.cu";
    let stopped = folder.run(&format!("minimize --no-matrix --time 1ms {command}")).exits(0);
    assert_free_of("", &folder, "ciccada-report");
    stopped.says("ciccada-report.private").says("keep it private");
    let private = folder.path().join("ciccada-report.private");
    assert_eq!(private.metadata().unwrap().mode() & 0o777, 0o700);
    assert!(private.join("PRIVATE.txt").exists() && !private.join("report.md").exists());
    repro_script(&private, "13.5").exits(0);
    folder.run("import .").exits(2).says("no report.json");

    folder.run(&format!("minimize --no-matrix {command}")).exits(0).says("resuming");
    assert_free_of("secret", &folder, "ciccada-report");
    assert!(folder.path().join("ciccada-report/report.md").exists() && !private.exists());
}

#[test]
fn an_unfinished_reduction_of_format_1_goes_on_in_private() {
    let folder = Folder::with(&[("a.cu", CRASHER)]);
    copy_format_1("stopped", &folder, "ciccada-report");
    folder.run("minimize --no-matrix --time 1ms -- nvcc -c -DUNUSED=secret a.cu").exits(0).says("resuming");
    assert_free_of("", &folder, "ciccada-report");
    assert!(folder.read("ciccada-report.1/PRIVATE.txt").contains("unfinished"));
    assert!(folder.read("ciccada-report.private/repro.cu").contains("__device__"));
}

#[test]
fn export_keeps_an_unfinished_reduction_apart() {
    let folder = Folder::with(&[]);
    copy_format_1("stopped", &folder, "stopped");
    folder.run("import stopped").exits(0);
    folder.run("export --all --out bugs").exits(0);
    assert_free_of("secret", &folder, "bugs");
    assert!(!files_with("secret", &folder, "bugs.private").is_empty());
    folder.run("export --all --out bugs.tgz").exits(0).says("0 reports").says("bugs.tgz.private");
}

#[test]
fn ptx_with_debug_information_names_no_folder() {
    let source = "constexpr int f() { __builtin_islessequal(0, 0); }\n__global__ void k() { f(); }";
    let folder = Folder::with(&[("a.cu", source), ("secret/keep", "")]);
    let mut command =
        folder.command("minimize --no-matrix -- nvcc -cubin --expt-relaxed-constexpr -G -arch=sm_121 a.cu");
    Ran::of(command.env("CICCADA_SCRATCH", folder.path().join("secret"))).exits(0);
    let ptx = folder.read("ciccada-report/repro.ptx");
    assert!(ptx.contains(".file") && ptx.contains(".debug_info"), "{ptx}");
    assert_free_of("secret", &folder, "ciccada-report");
    assert!(!ptx.replace("\n.b8 ", ",").contains(&"secret".bytes().join(",")), "{ptx}");
    folder.run("check -- nvcc -cubin -G -arch=sm_121 ciccada-report/repro.ptx").says("wrong number of parameters");
}
