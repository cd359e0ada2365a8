//! A state that is damaged, old or in use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ciccada::campaign::{Coordinator, Job, JobResult, Priority, Reduction, Settings};
use ciccada::generate::Grammar;
use ciccada::store::{Input, QUEUE, Store};
use ciccada::triage::{Analysis, Validity};
use itertools::Itertools;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::*;

/// The states and references of all findings, duplicates included, or else how `findings` ended.
fn marks(folder: &Folder) -> Result<BTreeMap<String, [Value; 2]>, Ran> {
    let listed = folder.run("findings --json");
    if listed.status != Some(0) {
        return Err(listed);
    }
    let all =
        listed.json().as_array().unwrap().iter().cloned().chain(folder.findings("--status duplicate")).collect_vec();
    Ok(all.iter().map(|one| (id_of(one).into(), [one["state"].clone(), one["reference"].clone()])).collect())
}

fn holds(folder: &Folder, text: &str) -> Vec<PathBuf> {
    let has_it = |bytes: &[u8]| bytes.windows(text.len()).any(|part| part == text.as_bytes());
    folder.snapshot().into_iter().filter(|(_, bytes)| has_it(bytes)).map(|(path, _)| path).collect()
}

#[test]
fn a_state_of_format_1_opens_whole_and_every_id_answers() {
    let folder = Folder::of_format_1();
    let before = folder.json("listed.json");
    let opened = folder.run("findings").exits(0);
    assert!(!opened.stderr.contains("damaged") && folder.read("state/format") == "2\n", "{}", opened.stderr);
    let (mut in_cycle, mut aliases) = (Vec::new(), 0);
    for old in before["findings"].as_array().unwrap() {
        let new = folder.shown(id_of(old));
        for field in ["id", "title", "toolkit", "input", "hits", "first_seen", "last_seen"] {
            assert_eq!(new[field], old[field], "{field} of {old}");
        }
        match old["state"].as_str().unwrap() {
            "duplicate" => in_cycle.push(new["state"].to_string()),
            _ => assert_eq!([&new["state"], &new["reference"]], [&old["state"], &old["reference"]]),
        }
        for alias in new["analysis"]["aliases"].as_array().unwrap() {
            assert_eq!(folder.shown(alias.as_str().unwrap())["reference"], old["id"]);
            aliases += 1;
        }
    }
    // Two were duplicates of each other, and so hidden. One of them is listed again.
    assert_eq!((in_cycle.iter().sorted().join(" "), aliases), (r#""duplicate" "new""#.into(), 3));

    let service = Service::start(&folder, NO_FUZZING, "--jobs 1");
    assert_eq!(service.get("/api/status")["lifetime"]["programs"], before["programs"]);
    for submission in ["finished", "waiting"] {
        assert_eq!(service.outcome(before[submission].as_str().unwrap())["reason"], "it compiles");
    }
    assert_eq!(service.running.end_with(Signal::SIGTERM), Some(0));
    assert!(holds(&folder, "finished_upload").is_empty() && holds(&folder, "waiting_upload").is_empty());
}

#[test]
fn report_folders_of_format_1_import_whole() {
    let folder = Folder::of_format_1();
    folder.run("import state/reports --state imported").exits(0);
    for old in
        folder.json("listed.json")["findings"].as_array().unwrap().iter().filter(|old| old["state"] != "duplicate")
    {
        let new = folder.shown(&format!("{} --state imported", id_of(old)));
        assert_eq!(
            [&new["state"], &new["reference"], &new["title"]],
            [&old["state"], &old["reference"], &old["title"]]
        );
    }
    // Two of these have one id, and are two bugs.
    folder.run("import reports --state minimized").exits(0).says("since another bug has its signature");
    assert_eq!(folder.findings("--state minimized").len(), 4);
}

#[test]
fn damage_to_the_database_is_noticed_kept_and_healed() {
    for is_upgraded in [false, true] {
        let (folder, expected) = (Folder::of_format_1(), marks(&Folder::of_format_1()).ok());
        assert!(expected.is_some());
        if is_upgraded {
            folder.run("findings").exits(0);
        }
        let path = folder.path().join("state/database/db");
        let mut bytes = std::fs::read(&path).unwrap();
        let at = bytes.windows(10).position(|part| part == b"first_seen").unwrap();
        bytes.truncate(at);
        std::fs::write(&path, &bytes).unwrap();
        let said = folder.run("findings").exits(0).says("was damaged and is kept as").stderr;
        let kept = said.split_once("kept as ").unwrap().1.split_once("; ").unwrap().0;
        assert!(std::fs::read(Path::new(kept).join("db")).unwrap() == bytes);
        assert_eq!(marks(&folder).ok(), expected);
    }
}

/// Changes a byte of a file, cuts it or removes it, and says which.
fn damage(path: &Path, random: impl Fn(&str) -> usize) -> String {
    let mut bytes = std::fs::read(path).unwrap();
    // Most of sled's file is padding.
    let used = bytes.iter().positions(|byte| *byte != 0).collect_vec();
    let at = used[random("place") % used.len()];
    let kind = ["changed", "changed", "changed", "cut", "removed"][random("kind") % 5];
    match kind {
        "changed" => bytes[at] ^= 1 + (random("value") % 255) as u8,
        _ => bytes.truncate(at),
    }
    if kind == "removed" { std::fs::remove_file(path) } else { std::fs::write(path, bytes) }.unwrap();
    format!("{} {kind} at {at}", path.display())
}

#[test]
fn seeded_damage_loses_no_finding_or_mark_or_else_stops_with_the_state_untouched() {
    let model = Folder::of_format_1();
    for (at, finding) in model.findings("--status new").iter().enumerate().take(3) {
        model.run(&format!("mark {} reported {at}", id_of(finding))).exits(0);
    }
    let (expected, files) = (marks(&model).ok().unwrap(), model.snapshot());
    let files = files.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(model.path()).ok()?.to_str()?, bytes)));
    let files = files.filter(|(name, _)| name.starts_with("state/")).collect_vec();
    let (rounds, mut refusals) = (amount("CICCADA_TEST_DAMAGES", 100), 0);
    for round in 0..rounds {
        let folder = Folder::with(&[]);
        files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
        let parts: &[&str] = match round % 10 {
            0..5 => &["database/db"],
            5 => &["database/"],
            6 => &[["format", "last-commit"][round as usize / 10 % 2]],
            7 => &["report.json"],
            8 => &["database/db", "last-commit"],
            _ => &["database/db", "report.json"],
        };
        let damage_one = |part: &&str| {
            let random = |purpose: &str| xxh3_64_with_seed(format!("{part} {purpose}").as_bytes(), round) as usize;
            let fitting = files.iter().filter(|(name, bytes)| name.contains(part) && !bytes.is_empty()).collect_vec();
            damage(&folder.path().join(fitting[random("file") % fitting.len()].0), random)
        };
        let (done, damaged) = (parts.iter().map(damage_one).join(", "), folder.snapshot());
        match marks(&folder) {
            Ok(found) => assert_eq!(found, expected, "{done}"),
            Err(ran) => {
                let is_clear = ran.stderr.contains("was left as it is") || ran.stderr.contains("has format");
                assert!(ran.status == Some(2) && is_clear && folder.snapshot() == damaged, "{done}: {}", ran.stderr);
                assert!(parts.len() > 1 || parts == ["format"], "{done} can be healed: {}", ran.stderr);
                refusals += 1;
            }
        }
    }
    println!("{refusals} of {rounds} were refused, and the others opened whole");
}

#[test]
fn import_keeps_counts_and_goes_on_past_a_report_that_cannot_be_read() {
    let folder = Folder::of_format_1();
    let mut report = folder.json("reports/asm-operand-index/report.json");
    folder.run("import reports/asm-operand-index --state new").exits(0);
    (report["hits"], report["last_seen"]) = (json!(40), json!(4_000_000_000u64));
    folder.write("later/b/report.json", report.to_string());
    folder.write("later/a/report.json", "");
    report["id"] = json!("../../escape");
    folder.write("later/c/report.json", report.to_string());
    for _ in 0..2 {
        folder.run("import later --state new").exits(2).says("a/report.json is not a report").says("2 more could not");
        let finding = &folder.findings("--state new")[0];
        assert_eq!([&finding["hits"], &finding["last_seen"]], [&report["hits"], &report["last_seen"]]);
    }
}

/// As the OOM killer would, to a compiler that works for this folder.
fn kill_a_compiler(folder: &Folder) {
    eventually("a compiler", || {
        std::fs::read_dir("/proc").unwrap().flatten().find_map(|process| {
            let is_ours = std::fs::read_link(process.path().join("cwd")).ok()?.starts_with(folder.path());
            let is_compiler = std::fs::read_to_string(process.path().join("comm")).ok()? == "cicc\n";
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?);
            (is_ours && is_compiler).then(|| kill(pid, Signal::SIGKILL).ok())?
        })
    });
}

#[test]
fn minimize_outlives_compilers_that_are_killed_from_outside() {
    let folder = Folder::with(&[("a.cu", CRASHER), ("scratch/keep", "")]);
    let mut command = folder.command("minimize --no-matrix --jobs 1 --out report -- nvcc -cubin a.cu");
    let mut running = folder.start(command.env("CICCADA_SCRATCH", folder.path().join("scratch")), "log");
    kill_a_compiler(&folder);
    eventually("the reduction", || folder.read("log").contains("fails:").then_some(()));
    kill_a_compiler(&folder);
    assert!(running.0.wait().unwrap().success(), "{}", folder.read("log"));
    assert_eq!(folder.json("report/report.json")["analysis"]["is_minimized"], true);
}

/// A state with one unreduced finding of invalid input, and what a reduction makes of that.
fn with_unreduced_finding() -> (Folder, Analysis) {
    let (old, folder) = (Folder::of_format_1(), Folder::with(&[]));
    let reduced = ciccada::report::read_report(&old.path().join("reports/asm-operand-index")).unwrap().analysis;
    let reduced = Analysis { input: Validity::Invalid, ..reduced };
    let unreduced = Analysis { is_minimized: false, ..reduced.clone() };
    Store::open(&folder.path().join("state")).unwrap().change(|changes| changes.add_finding(&unreduced, 1)).unwrap();
    (folder, reduced)
}

#[test]
fn the_service_outlives_a_compiler_that_is_killed_from_outside() {
    let (folder, _) = with_unreduced_finding();
    let service = Service::start(&folder, NO_FUZZING, "");
    let log = || folder.read("service.log");
    kill_a_compiler(&folder);
    eventually("its report", || service.get("/api/findings")[0]["tokens"].as_u64());
    assert!(!log().contains("could not be minimized"), "{}", log());
}

fn coordinator(folder: &Folder) -> Coordinator {
    let store = Arc::new(Store::open(&folder.path().join("state")).unwrap());
    let (toolkits, grammar) = (vec![toolkit("13.5"), toolkit("13.0")], Arc::new(Grammar::load(&[]).unwrap()));
    Coordinator::new(store, Settings::default(), toolkits, grammar, Vec::new()).unwrap()
}

fn next_reduction(coordinator: &Coordinator, release: &str) -> Option<Box<Reduction>> {
    match coordinator.next_job(Priority::Minimize, &[toolkit(release).build], false).unwrap()? {
        Job::Minimize(reduction) => Some(reduction),
        other => panic!("{other:?}"),
    }
}

fn complete(coordinator: &Coordinator, reduction: &Reduction, result: JobResult) {
    assert!(coordinator.complete(&Priority::Minimize.ticket(&reduction.id), &result, 0.0).unwrap());
}

fn minimized(analysis: Analysis) -> JobResult {
    JobResult::Minimized { analysis: Box::new(analysis), others: Vec::new() }
}

#[test]
fn a_reduction_that_fails_or_runs_out_of_time_is_tried_again_and_can_be_requeued() {
    let (folder, reduced) = with_unreduced_finding();
    let first = coordinator(&folder);
    let failed = || JobResult::Failed("no luck".into());
    for result in [failed(), minimized(Analysis { is_minimized: false, ..reduced }), failed()] {
        let reduction = next_reduction(&first, "13.5").unwrap();
        complete(&first, &reduction, result);
        assert!(next_reduction(&first, "13.5").is_none(), "there is no pause");
        first.store.change(|changes| changes.update(&QUEUE, &reduction.id, |queued| queued.not_before = 0)).unwrap();
    }
    assert!(next_reduction(&first, "13.5").is_none());
    drop(first);
    folder.run("requeue").exits(0).says("1 findings wait");
    assert!(next_reduction(&coordinator(&folder), "13.5").is_some());
}

#[test]
fn a_valid_input_that_comes_during_a_reduction_is_reduced_next() {
    let (folder, reduced) = with_unreduced_finding();
    let coordinator = coordinator(&folder);
    let (reduction, mut valid) = (next_reduction(&coordinator, "13.5").unwrap(), Input::of(&reduced));
    valid.validity = Validity::Valid;
    valid.case.sources[0].text += "int more;";
    coordinator.store.change(|changes| changes.keep_input(&reduction.id, valid.clone())).unwrap();
    complete(&coordinator, &reduction, minimized(reduced));
    assert_eq!(next_reduction(&coordinator, "13.5").unwrap().input.case, valid.case);
}

#[test]
fn a_worker_without_the_inputs_toolkit_leaves_the_job_to_others() {
    let (folder, _) = with_unreduced_finding();
    let coordinator = coordinator(&folder);
    assert!(next_reduction(&coordinator, "13.0").is_none());
    assert!(next_reduction(&coordinator, "13.5").is_some());
}

#[test]
fn a_command_says_that_the_states_owner_is_stopped_and_changes_nothing_later() {
    let (folder, reduced) = with_unreduced_finding();
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {}", nats.url));
    service.running.signal(Signal::SIGSTOP);
    let lines = ["findings".into(), format!("mark {} ignored", reduced.failure.id)];
    let complaint = format!("(process {}) does not answer", service.running.0.id());
    std::thread::scope(|scope| {
        for line in &lines {
            scope.spawn(|| folder.run(line).exits(2).says(&complaint));
        }
    });
    service.running.signal(Signal::SIGCONT);
    assert_eq!(folder.findings("")[0]["state"], "new");
}

#[test]
fn an_uploads_text_is_nowhere_in_the_state_once_its_job_has_ended() {
    const SECRET: &str = "the_name_of_our_next_product";
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, NO_FUZZING, "");
    let crasher =
        std::fs::read_to_string(Case::named("identity/mbarrier-pending-count-ptx").folder.join("case.ptx")).unwrap();
    for (text, state) in [(crasher.replace("mbarrier.pending_count.b64 r, 5;", ""), "no-report"), (crasher, "done")] {
        let files = json!([{ "name": "a.ptx", "text": format!("{text}.global .b32 {SECRET};") }]);
        let upload = json!({ "files": files, "args": ["-cubin", "-arch=sm_100", "a.ptx"] });
        let answer: Value =
            serde_json::from_str(&service.request("/api/submissions", &service.token, Some(&upload)).1).unwrap();
        assert_eq!(service.outcome(id_of(&answer))["state"], state);
    }
    assert_eq!(service.running.end_with(Signal::SIGTERM), Some(0));
    assert_eq!(holds(&folder, SECRET), [] as [PathBuf; 0]);
}

#[test]
fn submissions_that_come_at_once_do_not_pass_the_queues_limit() {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, NO_FUZZING, &format!("--jobs 0 --nats {}", nats.url));
    let start = std::sync::Barrier::new(200);
    let post = || {
        start.wait();
        service.post("int a;", &["a.cu"]).0
    };
    let statuses = std::thread::scope(|scope| {
        let senders = (0..200).map(|_| scope.spawn(post)).collect_vec();
        senders.into_iter().map(|sender| sender.join().unwrap()).counts()
    });
    assert_eq!(statuses, [(202, 100), (429, 100)].into());
    assert_eq!(service.get("/api/status")["submissions_waiting"], 100);
}
