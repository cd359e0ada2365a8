use itertools::Itertools;
use nix::sys::signal::Signal;

use crate::support::*;

fn verdict(name: &str) -> serde_json::Value {
    Case::named(name).run(&["check", "--json", "--hang-after", "3s"]).json()
}

#[test]
fn one_bug_has_one_id_however_it_is_reached() {
    let launch = "struct A { int c[3]; }; template <auto> __global__ void k() {} void f() { k<A{}><<<1, 1>>>(); }";
    for (one, other) in [
        ("__constant__ __float128 a[] {1};", "struct A { __float128 a; }; struct B { A a; }; __constant__ B b{1};"),
        (launch, &format!("__global__ void first() {{}} {launch}")),
    ] {
        let folder = Folder::with(&[("a.cu", one), ("b.cu", other)]);
        let id = |name| {
            folder.run(&format!("check --json -- nvcc -c -std=c++20 -arch=sm_110 {name}")).exits(1).json()["finding"]["id"].clone()
        };
        assert_eq!(id("a.cu"), id("b.cu"), "{other}");
    }
}

#[test]
fn every_option_that_nvcc_lists_with_a_value_takes_the_next_word() {
    let help = Ran::of(std::process::Command::new(nvcc("13.5")).arg("--help")).stdout;
    let pattern = regex::Regex::new(r"(?m)^(--\S+) [<{].*\((-\S+)\)").unwrap();
    let names: Vec<&str> = pattern.captures_iter(&help).flat_map(|found| found.extract::<2>().1).collect();
    assert!(names.len() > 100);
    for name in names {
        assert_eq!(ciccada::nvcc::Arguments::parse([name, "value", "a.cu"]).sources().count(), 1, "{name}");
    }
}

#[test]
fn each_way_to_fail_has_its_stage_its_kind_and_an_id_of_its_own() {
    let mut ids = Vec::new();
    for entry in std::fs::read_dir(repository().join("tests/cases/classify")).unwrap() {
        let name = format!("classify/{}", entry.unwrap().file_name().to_string_lossy());
        let case = Case::named(&name);
        // The crash of g++ 12 is not one of every g++.
        let needs_old_gcc = name.ends_with("host-gcc-ice-control")
            && !Ran::of(std::process::Command::new("g++").arg("-dumpversion")).stdout.starts_with("12");
        if case.toolkit.starts_with("12") || needs_old_gcc {
            continue;
        }
        let verdict = verdict(&name);
        match &case.stage {
            None => assert_eq!(verdict["verdict"], case.kind, "{name}"),
            Some(stage) => {
                assert_eq!([&verdict["finding"]["stage"], &verdict["finding"]["kind"]], [stage, &case.kind], "{name}");
                ids.push(verdict["finding"]["id"].to_string());
            }
        }
    }
    assert!(ids.len() >= 11 && ids.iter().all_unique(), "{ids:?}");
}

#[test]
fn one_bug_has_one_id_in_unrelated_programs() {
    let id = |name| Case::named(name).run(&["check", "--json"]).exits(1).json()["finding"]["id"].clone();
    assert!(["classify/int128-mul-overflow", "minimize/ledger", "minimize/thrust-functor"].map(id).iter().all_equal());
}

#[test]
fn one_c7907_has_one_id_in_cuda_and_in_ptx() {
    let id = |operand: &str, before: &str| {
        let module = format!(
            ".version 9.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 a) {{ .reg .b32 r<4>; .reg .b64 d; ld.param.u64 d, [a]; {before} mbarrier.pending_count.b64 r0, {operand}; st.u32 [d], r0; }}"
        );
        let folder = Folder::with(&[("a.ptx", &module)]);
        folder.run("check --json -- nvcc -cubin -arch=sm_90 a.ptx").exits(1).says("C7907").json()["finding"]["id"]
            .clone()
    };
    let immediate = id("5", "");
    assert_eq!(immediate, id("77", "ld.u32 r1, [d]; add.u32 r1, r1, 3; st.u32 [d + 4], r1;"));
    assert_eq!(immediate, verdict("classify/mbarrier-pending-count")["finding"]["id"]);
}

#[test]
fn one_fault_of_a_launch_stub_has_one_id_whatever_the_host_compiler_says() {
    let folder = Folder::with(&[(
        "a.cu",
        "struct A { union {}; };\ntemplate <auto> __global__ void k() {}\nvoid f() { k<A{}><<<1, 1>>>(); }",
    )]);
    let other = folder.run("check --json -- nvcc -c -std=c++20 a.cu").exits(1).says("is not a member").json();
    assert_eq!(other["finding"]["id"], verdict("classify/class-nttp-kernel-stub")["finding"]["id"]);
}

#[test]
fn one_hang_has_one_id_in_two_programs() {
    let text = "struct alignas(2048) Row { long cell; };\n__device__ __noinline__ Row twice(Row row) { row.cell *= 2; return row; }\n__global__ void k(Row *rows) { rows[1] = twice(rows[0]); }";
    let other =
        Folder::with(&[("a.cu", text)]).run("check --json --hang-after 3s -- nvcc -c -arch=sm_80 a.cu").exits(1).json();
    assert_eq!(other["finding"]["id"], verdict("classify/hang-overaligned-by-value")["finding"]["id"]);
}

#[test]
fn a_blow_up_in_memory_is_a_finding() {
    let text = "template <int N, int M> struct T : T<N - 1, 2 * M>, T<N - 1, 2 * M + 1> {};\ntemplate <int M> struct T<0, M> {};\nT<24, 1> t;";
    let finding =
        Folder::with(&[("a.cu", text)]).run("check --json --memory-limit 256MiB -- nvcc -c a.cu").exits(1).json();
    assert_eq!(finding["finding"]["kind"], "out-of-memory");
}

#[test]
fn the_machines_faults_are_never_findings() {
    let folder = Folder::with(&[("a.cu", CRASHER), ("killed/g++", "#!/bin/sh\nkill -9 $$\n")]);
    folder.run("check -- nvcc -ccbin killed/g++ -c a.cu").exits(2).says("killed from outside");
    folder.run("check -- nvcc -ccbin /nowhere/g++ -c a.cu").exits(2).says("host C++ compiler");
    folder.run("check -- /nowhere/nvcc -c a.cu").exits(2).says("/nowhere/nvcc");
}

#[test]
fn a_users_folder_is_left_as_it_was() {
    let folder = Folder::with(&[
        ("a.cu", "__global__ void k() {}\nint main() {}"),
        ("b.cu", ""),
        ("a.o", "precious"),
        ("a.out", "precious"),
    ]);
    let before = folder.snapshot();
    for command in ["-c a.cu -o a.o -MD -MF a.d --keep", "-c a.cu b.cu -Xcompiler -save-temps", "a.cu", "-ptx a.cu"] {
        folder.run(&format!("check -- nvcc {command}")).exits(0).says("pass");
    }
    assert_eq!(folder.snapshot(), before);
}

#[test]
fn no_compiler_outlives_a_killed_ciccada_and_the_next_sweeps_up() {
    let hang =
        std::fs::read_to_string(Case::named("classify/hang-overaligned-by-value").folder.join("case.cu")).unwrap();
    let folder = Folder::with(&[("work/a.cu", &hang), ("work/b.cu", ""), ("scratch/keep", "")]);
    let (work, scratch) = (folder.path().join("work"), folder.path().join("scratch"));
    let command = |line| {
        let mut command = folder.command(line);
        command.current_dir(&work).env("CICCADA_SCRATCH", &scratch);
        command
    };
    let running = folder.start(&mut command("check --hang-after 5m -- nvcc -c a.cu"), "log");
    eventually("a tool under nvcc", || (processes_in(&work) >= 3).then_some(()));
    running.end_with(Signal::SIGKILL);
    eventually("the tools to end", || (processes_in(&work) == 0).then_some(()));
    Ran::of(&mut command("check -- nvcc -c b.cu")).exits(0);
    assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 1);
}
