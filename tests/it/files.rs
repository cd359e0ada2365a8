//! No command replaces or removes a file of the user's.

use std::process::Command;

use crate::support::*;

const SECOND_CRASHER: &str = "__global__ void k(int *p) { asm(\"mov.u32 %0, %3;\" : \"=r\"(*p)); }";
/// Two reductions by a script, which cost next to nothing.
const SCRIPTED: [(&str, &str); 4] = [
    ("a.txt", "alpha\nbeta\ngamma\n"),
    ("t.sh", "#!/bin/sh\ngrep -q beta a.txt\n"),
    ("b.txt", "one\ntwo\n"),
    ("u.sh", "#!/bin/sh\ngrep -q two b.txt\n"),
];

/// Copies something that format 1 wrote into the folder.
pub fn copy_format_1(name: &str, folder: &Folder, to: &str) {
    let from = repository().join("tests/cases/format-1-folders").join(name);
    Ran::of(Command::new("cp").arg("-R").arg(from).arg(folder.path().join(to))).exits(0);
}

fn exists(folder: &Folder, name: &str) -> bool {
    folder.path().join(name).exists()
}

#[test]
fn a_programs_input_file_stays_the_users() {
    // The file holds the number of the signal, so no reduction can do without it.
    let program = "void *fopen();\nint main() { raise(getc(fopen(\"input.txt\", \"r\"))); }";
    let folder =
        Folder::with(&[("main.c", program), ("input.txt", "\x08"), ("results/input.txt", "mine"), ("a.cu", CRASHER)]);
    let minimize = |options: &str| {
        let command = "'nvcc -cudart none main.c -o app && ./app input.txt'";
        folder.run(&format!("minimize --no-matrix {options} --run -- {command}")).exits(0)
    };
    let first = minimize("--out .");
    let second = folder.run("minimize --no-matrix --time 1ms --out . -- nvcc -cubin a.cu").exits(0);
    assert!(exists(&folder, "input.txt") && !exists(&folder, "repro.sh"));
    first.says("input files: input.txt");
    second.says("the earlier result is now in ciccada.1");
    repro_script(&folder.path().join("ciccada.1"), "13.5").exits(0);

    minimize("--out results --time 1ms");
    assert_eq!(folder.read("results/input.txt"), "mine");
}

#[test]
fn a_second_minimization_loses_nothing_of_the_first() {
    let folder = Folder::with(&[("a.cu", CRASHER), ("b.cu", SECOND_CRASHER)]);
    copy_format_1("report", &folder, "ciccada-report");
    std::fs::create_dir(folder.path().join("ciccada-report/other")).unwrap();
    copy_format_1("report", &folder, "ciccada-report/other/met");
    folder.write("ciccada-report/report.md", "edited under format 1");
    folder.write("ciccada-report/notes.txt", "mine");
    folder.run("minimize --no-matrix -- nvcc -c b.cu").exits(0);
    assert_eq!(folder.read("ciccada-report.1/report.md"), "edited under format 1");
    assert!(exists(&folder, "ciccada-report.1/other/met/report.json") && !exists(&folder, "ciccada-report/other/met"));
    assert!(!exists(&folder, "ciccada-report/repro.ptx") && exists(&folder, "ciccada-report/notes.txt"));

    let written = folder.read("ciccada-report/report.md");
    folder.write("ciccada-report/report.md", "edited");
    let before = folder.snapshot();
    folder.run("minimize --no-matrix -- nvcc -c a.cu").exits(2).says("report.md has been changed");
    assert_eq!(folder.snapshot(), before);

    folder.write("ciccada-report/report.md", &written);
    folder.run("minimize --no-matrix -- nvcc -c a.cu").exits(0).says("ciccada-report.2");
    assert_eq!(folder.read("ciccada-report.2/report.md"), written);
    assert_eq!(folder.json("ciccada-report/report.json")["stage"], "ptxas");
}

#[test]
fn two_minimizations_at_once_do_not_share_a_folder() {
    let folder = Folder::with(&SCRIPTED);
    let here = folder.path().display();
    folder.write(
        "slow.sh",
        format!("#!/bin/sh\ntouch '{here}/begun'\nuntil [ -e '{here}/go' ]; do sleep 0.1; done\ngrep -q beta a.txt\n"),
    );
    let mut first = folder.start(&mut folder.command("minimize --test slow.sh a.txt"), "log");
    eventually("the first to begin", || exists(&folder, "begun").then_some(()));
    folder.run("minimize --test u.sh b.txt").exits(2).says("in use by another ciccada");
    folder.write("go", "");
    assert!(first.0.wait().unwrap().success());
    assert_eq!(folder.read("ciccada-report/a.txt"), "beta");
}

#[test]
fn a_scripted_reduction_opens_its_folder_to_nothing_else() {
    let folder = Folder::with(&SCRIPTED);
    folder.run("minimize --test t.sh --out out a.txt").exits(0);
    folder.run("minimize --test t.sh --out out a.txt").exits(0);
    assert!(!exists(&folder, "out.1") && !exists(&folder, "out.private"));
    [("out/b.txt", "mine"), ("out/repro.cu", "mine"), ("a.cu", CRASHER)]
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    let before = folder.snapshot();
    folder.run("minimize --test u.sh --out out b.txt").exits(2).says("b.txt is not from ciccada");
    folder.run("minimize --out out -- nvcc -c a.cu").exits(2).says("repro.cu is not from ciccada");
    folder.run("minimize --test t.sh --out out out/a.txt").exits(2).says("would replace out/a.txt");
    assert_eq!(folder.snapshot(), before);
    folder.write("out/a.txt", "reduced by hand");
    folder.run("minimize --test t.sh --out out a.txt").exits(2).says("a.txt has been changed");
}

#[test]
fn a_checkpoint_of_format_1_is_resumed() {
    let folder = Folder::with(&SCRIPTED);
    copy_format_1("tested", &folder, "out");
    folder.run("minimize --test t.sh --out out a.txt").exits(0).says("resuming");
    assert_eq!(folder.read("out/a.txt"), "beta");
}

#[test]
fn a_checkpoint_that_no_longer_fails_is_given_up() {
    let folder = Folder::with(&SCRIPTED);
    folder.write("t.sh", format!("#!/bin/sh\ngrep -qf '{}/wanted' a.txt\n", folder.path().display()));
    for wanted in ["beta", "gamma"] {
        folder.write("wanted", wanted);
        folder.run("minimize --test t.sh a.txt").exits(0);
        assert_eq!(folder.read("ciccada-report/a.txt"), wanted);
    }
}

#[test]
fn an_edited_man_page_is_not_replaced() {
    let folder = Folder::with(&[]);
    folder.run("man --out man").exits(0);
    folder.run("man --out man").exits(0);
    let edited = folder.read("man/ciccada.1").replace("SYNOPSIS", "OUR SYNOPSIS");
    folder.write("man/ciccada.1", &edited);
    folder.run("man --out man").exits(2).says("ciccada.1 has been changed");
    assert_eq!(folder.read("man/ciccada.1"), edited);
}

/// A state with one finding, and the name of its report.
fn with_a_finding() -> (Folder, String) {
    let folder = Folder::with(&[]);
    copy_format_1("report", &folder, "old");
    folder.run("import old").exits(0);
    let id = folder.run("findings --json").json()[0]["id"].as_str().unwrap().to_owned();
    (folder, format!("ptxas-bad-output-{id}"))
}

#[test]
fn export_replaces_only_its_own_unchanged_reports() {
    let (folder, name) = with_a_finding();
    let id = name.rsplit('-').next().unwrap();
    std::fs::create_dir(folder.path().join("bugs")).unwrap();
    copy_format_1("report", &folder, &format!("bugs/{name}"));
    folder.write(&format!("bugs/{name}/report.md"), "edited under format 1");
    folder.run("export --all --out bugs").exits(0);
    assert_eq!(folder.read(&format!("bugs.1/{name}/report.md")), "edited under format 1");

    folder.run(&format!("mark {id} reported 4711")).exits(0);
    folder.run("export --all --out bugs").exits(0);
    assert_eq!(folder.json(&format!("bugs/{name}/report.json"))["reference"], "4711");
    assert!(!exists(&folder, "bugs.2"));

    folder.write(&format!("bugs/{name}/repro.cu"), "edited");
    folder.run("export --all --out bugs").exits(2).says("repro.cu has been changed");
    assert_eq!(folder.read(&format!("bugs/{name}/repro.cu")), "edited");
}

#[test]
fn export_replaces_only_its_own_unchanged_archives() {
    let (folder, name) = with_a_finding();
    copy_format_1("export.tar.gz", &folder, "bugs.tar.gz");
    folder.run("export --all --out bugs.tar.gz").exits(0);
    folder.run("export --all --out bugs.tar.gz").exits(0);
    let repack = format!("tar -xzf bugs.tar.gz && echo note >> {name}/report.md && tar -czf bugs.tar.gz {name}/*");
    Ran::of(Command::new("sh").args(["-c", &repack]).current_dir(folder.path())).exits(0);
    folder.write("mine.tgz", "not even an archive");
    for archive in ["bugs.tar.gz", "mine.tgz"] {
        let read = || std::fs::read(folder.path().join(archive)).unwrap();
        let before = read();
        folder.run(&format!("export --all --out {archive}")).exits(2).says("not an archive as ciccada wrote it");
        assert_eq!(read(), before);
    }
}

#[test]
fn an_edit_to_a_report_in_the_state_outlives_a_mark() {
    let (folder, name) = with_a_finding();
    folder.write(&format!("state/reports/{name}/report.md"), "edited");
    folder.run(&format!("mark {} reported 4711", name.rsplit('-').next().unwrap())).exits(0);
    assert_eq!(folder.read(&format!("state/replaced/{name}.1/report.md")), "edited");
    assert_eq!(folder.json(&format!("state/reports/{name}/report.json"))["reference"], "4711");
}

#[test]
fn generate_replaces_only_its_own_unchanged_programs() {
    const FILE: &str = "made/seed0-000000.cu";
    let format_1 = "// ciccada 0.1.0, seed 0, program 0, for CUDA 13.5\nint perhaps_edited;\n";
    let folder = Folder::with(&[(FILE, format_1)]);
    folder.run("generate --arch sm_80 --out made").exits(0);
    assert_eq!(folder.read("made.1/seed0-000000.cu"), format_1);
    folder.run("generate --arch sm_90 --out made").exits(0);
    let written = folder.read(FILE);
    assert!(written.contains("_90") && !exists(&folder, "made.2"));
    for edited in [format!("{written}int mine;\n"), written.replace("_90", "_86"), "int mine;".into()] {
        folder.write(FILE, &edited);
        folder.run("generate --out made").exits(2).says(FILE);
        assert_eq!(folder.read(FILE), edited);
    }
}
