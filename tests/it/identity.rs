//! One finding for each bug.

use std::collections::BTreeMap;
use std::process::Command;

use ciccada::nvcc::{self, Arguments, FastPath, Recipe};
use ciccada::process::{Process, Runner, Workspace};
use ciccada::store::{Entry, Finding};
use ciccada::syntax::Source;
use ciccada::triage::{Analysis, Lab, Validity};
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

const PENDING_COUNT: &str = "mbarrier.pending_count.b64 r, 5; st.u32 [d], r;";
const ASYNC_STORE: &str = "st.async.release.gpu.global.u32 [d], 1;";
/// A segfault of ptxas in 13.0 and in 13.5, at different addresses.
const LOCAL_ATOMIC: &str = ".local .b32 v; atom.add.u32 r, [v], 1;";
const PTX_CAMPAIGN: &str = "fuzz --grammar quick --aim ptx --arch sm_100 --no-corpus --seed 1 --jobs 1";

fn module(body: &str) -> String {
    format!(
        ".version 9.0\n  .target sm_100\n  .address_size 64\n  .entry k(.param .u64 a) {{ .reg .b32 r; .reg .b64 d; ld.param.u64 d, [a]; {body} }}\n"
    )
}

/// Takes the place of the built-in rules for PTX, so that every program is one of these.
fn write_grammar(folder: &Folder, bodies: &[&str], flags: &str) {
    let built_in = |name: &str| std::fs::read_to_string(repository().join("grammars").join(name)).unwrap();
    let rules =
        bodies.iter().enumerate().map(|(at, body)| format!("ptx-module quick{at} => {}", module(body))).join("");
    folder.write("quick/ptx.rules", built_in("ptx.rules").replace("\nptx-module ", "\nunused "));
    folder.write("quick/flags.rules", built_in("flags.rules").replace("\nptx-flags ", "\nunused-flags "));
    folder.write("quick/quick.rules", format!("core quick\n{rules}ptx-flags quick => {flags}\n"));
}

/// Minimizes a module with this body into the state, and gives its id.
fn import_minimized(folder: &Folder, body: &str, options: &str) -> String {
    folder.write("a.ptx", module(body));
    folder.run(&format!("minimize {options} --out report -- nvcc -cubin -arch=sm_100 a.ptx")).exits(0);
    folder.run("import report").exits(0);
    id_of(&folder.json("report/report.json")).into()
}

/// Until a finding has more hits. Nothing new may be found meanwhile.
fn fuzz_until_hit(folder: &Folder, id: &str, options: &str) {
    folder.write("log", "");
    let before = folder.shown(id);
    let campaign = folder.start(&mut folder.command(&format!("{PTX_CAMPAIGN} --fail-on-new {options}")), "log");
    eventually("hits", || (folder.shown(id)["hits"] != before["hits"]).then_some(()));
    let (status, log) = (campaign.end_with(Signal::SIGINT), folder.read("log"));
    assert!(status == Some(0) && !log.contains("new finding"), "{log}");
}

/// An nvcc that calls itself another build of 13.5, and has the tools of `release`.
fn nightly(folder: &Folder, night: u32, release: &str) -> String {
    let banner = format!("'{}' --version | sed 's/^Build .*/&.night{night}/'", nvcc("13.5"));
    let name = format!("night{night}/bin/nvcc");
    folder.write(
        &name,
        format!("#!/bin/sh\nif [ \"$1\" = --version ]; then {banner}; exit; fi\nexec '{}' \"$@\"\n", nvcc(release)),
    );
    format!("./{name}")
}

fn history(finding: &Value) -> Vec<&str> {
    finding["builds"].as_array().unwrap().iter().map(|record| record["presence"].as_str().unwrap()).collect()
}

fn write_analysis(analysis: Analysis, folder: &Folder, out: &str) {
    for file in ciccada::report::files(&Entry { finding: Finding::of(&analysis), analysis }).unwrap() {
        folder.write(&format!("{out}/{}", file.name), file.text);
    }
}

/// Reducing what the host compiler rejects takes ten seconds a case, so a case may bring what `minimize` made of it.
fn write_report(case: &Case, folder: &Folder, out: &str) {
    let reduced = std::fs::read_to_string(case.folder.join("reduced.cu")).ok();
    let Some(text) = reduced.filter(|_| amount("CICCADA_TEST_MINIMIZE_ALL", 0) == 0) else {
        case.run(&["minimize", "--no-matrix", "--out", folder.path().join(out).to_str().unwrap()]).exits(0);
        return;
    };
    let lab = Lab {
        fast: &FastPath::new(toolkit(&case.toolkit)),
        matrix: &[],
        references: &[],
        runner: &Runner::default(),
        jobs: 1,
    };
    let recipe = Recipe::of(Arguments::parse(case.args.iter().map(|word| word.replace("case", "repro"))));
    let reduced = nvcc::Case { sources: vec![Source::new("repro.cu", text)], recipe };
    let confirmed = lab.confirm(&reduced).unwrap().unwrap();
    let analysis = Analysis { is_minimized: true, ..lab.describe(reduced, &confirmed, Validity::Valid).unwrap() };
    write_analysis(analysis, folder, out);
}

#[test]
fn the_cases_give_one_finding_for_each_bug() {
    let (folder, mut bugs) = (Folder::with(&[]), BTreeMap::<String, Vec<String>>::new());
    for entry in std::fs::read_dir(repository().join("tests/cases/identity")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let case = Case::named(&format!("identity/{name}"));
        write_report(&case, &folder, &format!("reports/{name}"));
        bugs.entry(case.bug.unwrap()).or_default().push(name);
    }
    folder.run("import reports").exits(0);
    let findings = folder.findings("");
    // Each has one hit for each of its cases, and shows one of them.
    let shown = findings.iter().map(|finding| folder.shown(id_of(finding))).collect_vec();
    for (bug, names) in &bugs {
        let cases = names.iter().map(|name| folder.json(&format!("reports/{name}/report.json"))).collect_vec();
        let is_its = |one: &&Value| cases.iter().any(|case| case["analysis"]["case"] == one["analysis"]["case"]);
        let hits = shown.iter().filter(is_its).map(|one| one["hits"].as_u64().unwrap()).collect_vec();
        assert!(matches!(hits[..], [hits] if hits >= names.len() as u64), "{bug}: {hits:?} in {findings:#?}");
    }
    assert_eq!(findings.len(), bugs.len(), "{findings:#?}");
    folder.run("import reports").exits(0).says(", 0 of them new");
    assert_eq!(folder.findings(""), findings);

    let joined = id_of(&folder.findings("--status duplicate")[0]).to_owned();
    folder.run(&format!("show {joined}")).exits(0).says("this is a duplicate of");
    folder.run(&format!("mark {joined} new")).exits(0);
    folder.run("import reports").exits(0);
    folder.run("import state/reports --state copy").exits(0);
    assert_eq!([folder.findings("").len(), folder.findings("--state copy").len()], [bugs.len() + 1; 2]);
}

#[test]
fn a_campaign_finds_a_second_c7907_while_the_first_is_known() {
    let folder = Folder::with(&[]);
    let first = import_minimized(&folder, PENDING_COUNT, "--no-matrix");
    write_grammar(&folder, &[&format!("add.u64 d, d, 8; {PENDING_COUNT}")], "-lineinfo");
    fuzz_until_hit(&folder, &first, "");
    folder.run("import state/reports --state copy").exits(0);
    assert_eq!(folder.findings("--state copy"), folder.findings(""), "the reports have the latest hits");

    // The second bug comes only in programs that also have what the first one needs.
    write_grammar(&folder, &[&format!("{ASYNC_STORE} {PENDING_COUNT}")], "-G");
    let campaign = folder.start(&mut folder.command(PTX_CAMPAIGN), "log");
    let is_second = |finding: &Value| id_of(finding) != first && finding["tokens"].is_u64();
    let second = eventually("a second bug", || folder.findings("").into_iter().find(is_second));
    assert_eq!(campaign.end_with(Signal::SIGINT), Some(0));
    assert_eq!(folder.read("log").matches(&format!("new finding {}", id_of(&second))).count(), 1);
    write_grammar(&folder, &[ASYNC_STORE], "-G");
    fuzz_until_hit(&folder, id_of(&second), "");
    assert_eq!((folder.findings("").len(), second["signature"].as_str()), (2, Some(&*first)));
    folder.run(&format!("show {}", id_of(&second))).exits(0).says("st.async").says("C7907");
    folder.run(&format!("show {first}")).exits(0).says("pending_count").says("is another bug with the same signature");
}

#[test]
fn a_submission_gets_the_id_of_its_own_bug() {
    let (old, folder) = (Folder::of_format_1(), Folder::with(&[]));
    Ran::of(folder.command("import").arg(old.path().join("reports/mbarrier-pending-count"))).exits(0);
    let service = Service::start(&folder, NO_FUZZING, "");
    let files = json!([{ "name": "a.ptx", "text": module(ASYNC_STORE) }]);
    let upload = json!({ "files": files, "args": ["-cubin", "-G", "-arch=sm_100", "a.ptx"] });
    let answer = serde_json::from_str(&service.request("/api/submissions", &service.token, Some(&upload)).1).unwrap();
    let finding = &service.outcome(id_of(&answer))["report"]["finding"];
    folder.run(&format!("show {}", id_of(finding))).exits(0).says("st.async");
    folder.run(&format!("show {}", finding["signature"].as_str().unwrap())).exits(0).says("pending_count");
}

#[test]
fn a_known_bug_stays_one_finding_on_the_next_nightly_build() {
    let folder = Folder::with(&[]);
    let [yesterday, today] = [nightly(&folder, 1, "13.0"), nightly(&folder, 2, "13.5")];
    let id = import_minimized(&folder, LOCAL_ATOMIC, &format!("--no-matrix --toolkit {yesterday}"));
    write_grammar(&folder, &[LOCAL_ATOMIC], "-lineinfo");
    fuzz_until_hit(&folder, &id, &format!("--toolkit {today}"));
    let [finding] = &folder.findings("")[..] else { panic!("not one finding") };
    assert_eq!((id_of(finding), history(finding)), (&*id, vec!["seen", "seen"]));
    let checked = folder.run(&format!("check --json --toolkit {today} -- nvcc -cubin -arch=sm_100 a.ptx")).json();
    assert_eq!(folder.shown(id_of(&checked["finding"]))["reference"], id);
}

#[test]
fn a_finding_has_the_builds_that_it_was_seen_fixed_and_back_in() {
    let folder = Folder::with(&[]);
    let [seen, fixed, back] =
        [(1, "13.5"), (2, "13.0"), (3, "13.5")].map(|(night, tools)| nightly(&folder, night, tools));
    let id = import_minimized(&folder, PENDING_COUNT, &format!("--no-matrix --toolkit {seen}"));
    for (build, result, state) in [(&fixed, "fixed", "fixed"), (&seen, "still fails", "fixed"), (&back, "back", "new")]
    {
        folder
            .run(&format!("recheck --toolkit {build}"))
            .exits(i32::from(result == "back"))
            .says(&format!("{id}  {result}"));
        assert_eq!(folder.shown(&id)["state"], state);
    }
    assert_eq!(history(&folder.shown(&id)), ["seen", "fixed", "back"]);
    folder.run(&format!("show {id}")).exits(0).says("; fixed in 13.5.").says("; back in 13.5.");
}

#[test]
fn a_patch_number_names_one_build() {
    let folder = Folder::with(&[]);
    let path =
        |name: &str| Ran::of(folder.command(&format!("toolkit path {name}")).env("XDG_CACHE_HOME", folder.path()));
    for name in ["13.5", "13.5.1", "13.5.79", &toolkit("13.5").build.to_string()] {
        path(name).exits(0).says(&nvcc("13.5"));
    }
    path("13.5.0").exits(2).says("CUDA 13.5.0 is not installed");
}

#[test]
fn two_builds_of_one_version_are_two_toolkits() {
    let folder = Folder::with(&[]);
    let [one, other, third] = [nightly(&folder, 1, "13.5"), nvcc("13.5"), nightly(&folder, 2, "13.5")];
    let builds = [&one, &other].map(|nvcc| ciccada::toolkit::Toolkit::at(&folder.path().join(nvcc)).unwrap().build);
    let nats = Nats::start(&folder, "");
    let settings = format!("{NO_FUZZING}toolkits = ['{one}', '{other}']");
    let service = Service::start(&folder, &settings, &format!("--jobs 0 --nats {}", nats.url));
    folder
        .run(&format!("worker --toolkit {third} --nats {}", nats.url))
        .exits(2)
        .says("none of the coordinator's toolkits");
    let _worker = start_worker(&folder, &format!("--nats {}", nats.url));
    let [for_one, for_other] = builds.map(|build| {
        let files = json!([{ "name": "a.ptx", "text": module("") }]);
        let upload = json!({ "files": files, "args": ["-cubin", "-arch=sm_100", "a.ptx"], "toolkit": build });
        serde_json::from_str::<Value>(&service.request("/api/submissions", &service.token, Some(&upload)).1).unwrap()
    });
    assert_eq!(service.outcome(id_of(&for_other))["reason"], "it compiles");
    assert_eq!(service.get(&format!("/api/submissions/{}", id_of(&for_one)))["state"], "waiting");
}

#[test]
fn the_matrix_has_a_row_for_each_build_of_a_version() {
    let folder = Folder::with(&[("a.ptx", &module(PENDING_COUNT))]);
    let line =
        format!("minimize --also {} --out report -- nvcc -cubin -arch=sm_100 a.ptx", nightly(&folder, 1, "13.0"));
    Ran::of(folder.command(&line).env("XDG_CACHE_HOME", folder.path())).exits(0);
    let affected = format!("Affected: {}. Not affected: 13.5.79+", toolkit("13.5").build);
    let report = folder.read("report/report.md");
    assert!(report.contains(&affected) && report.contains("==13.5.1'"), "{report}");
}

/// conda's packages have the code of pip's at the same addresses, with one more page in front.
#[test]
fn a_page_in_front_of_a_program_does_not_move_its_frames() {
    let workspace = Workspace::new().unwrap();
    workspace.write("a.c", "int main() { return *(volatile int *) 0; }").unwrap();
    let [pip, conda] = ["0x400000", "0x3ff000"].map(|start| {
        let options = format!("a.c -no-pie -s -o tool -Wl,-Ttext-segment={start},-Ttext=0x410000");
        Ran::of(Command::new("gcc").args(options.split(' ')).current_dir(workspace.path())).exits(0);
        let program = workspace.path().join("tool").display().to_string();
        Runner::default().run(&Process::new([program], workspace.path())).unwrap().deaths[0].stack[0].clone()
    });
    assert!(pip == conda && pip.module == "tool", "{pip} {conda}");
}

#[test]
fn a_duplicate_needs_a_real_original_and_makes_no_cycle() {
    let folder = Folder::of_format_1();
    let before = folder.findings("");
    let [one, other, third] = [0, 1, 2].map(|at| id_of(&before[at]));
    for target in ["''", &other[..1], ""] {
        folder.run(&format!("mark {one} duplicate {target}")).exits(2).says("needs the id of the other finding");
    }
    folder.run(&format!("mark {one} duplicate {one}")).exits(2).says("of itself");
    folder.run("mark '' ignored").exits(2).says("the id is empty");
    folder.run(&format!("mark {one} duplicate {other}")).exits(0);
    folder.run(&format!("mark {other} duplicate {third}")).exits(0);
    folder.run(&format!("mark {other} duplicate {one}")).exits(2).says("already");
    folder.run(&format!("mark {third} duplicate {one}")).exits(2).says("already");
    assert_eq!(folder.findings("").len(), before.len() - 2);
}

#[test]
fn an_id_that_a_report_only_lists_answers_and_silences_no_other_bug() {
    let folder = Folder::of_format_1();
    let other = folder.json("reports/asm-operand-index/report.json");
    let mut listing = folder.json("reports/binding-array-capture/report.json");
    listing["analysis"]["aliases"] = json!([other["id"], "0123456789ab"]);
    folder.write("listing/report.json", listing.to_string());
    folder.run("import listing --state new").exits(0);
    folder.run(&format!("show {} --state new", id_of(&other))).exits(0).says("nothing has confirmed that");
    folder.run("import reports/asm-operand-index --state new").exits(0).says("1 of them new");
    folder.run("mark 0123456789ab new --state new").exits(0);
    assert_eq!(folder.findings("--state new").len(), 3);
}

#[test]
fn two_assertions_whose_cases_are_two_tokens_apart_stay_two_findings() {
    let folder = Folder::of_format_1();
    let report = folder.path().join("reports/binding-array-capture");
    let one = ciccada::report::read_report(&report).unwrap().analysis;
    let mut other = one.clone();
    other.case.sources[0].text.insert_str(0, "int;");
    let symptom = "assertion failed in copy_expr_tree (il.c)";
    other.failure = ciccada::verdict::Failure::new(one.failure.stage, one.failure.kind, symptom, Vec::new());
    write_analysis(one, &folder, "two/one");
    write_analysis(other, &folder, "two/other");
    folder.run("import two --state new").exits(0);
    assert_eq!(folder.findings("--state new").len(), 2);
}

#[test]
fn the_sites_of_one_corruption_are_confirmed_and_make_one_finding() {
    let (case, folder) = (Case::named("minimize/wandering-site"), Folder::with(&[]));
    case.run(&["minimize", "--no-matrix", "--out", folder.path().join("report").to_str().unwrap()]).exits(0);
    folder.run("import report").exits(0);
    let duplicates = folder.findings("--status duplicate");
    assert_eq!(folder.findings("--kind signal").len(), 1, "{:#?}", folder.findings(""));
    assert!(!duplicates.is_empty());
}
