//! The catalogue, and the answer to whether a user's failure is known.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use ciccada::known::catalogue;
use serde_json::Value;

use crate::support::*;

/// Two bugs of ptxas 13.5 with one signature. Neither is written as the catalogue has it.
const PENDING_COUNT: &str = ".version 9.0\n.target sm_100\n.entry count(.param .u64 out) { .reg .b32 n; .reg .b64 p; \
    ld.param.u64 p, [out]; mbarrier.pending_count.b64 n, 9; add.u32 n, n, 1; st.u32 [p], n; }";
const ASYNC_STORE: &str = ".version 9.0\n.target sm_100\n.entry put(.param .u64 out) { .reg .b64 p; \
    ld.param.u64 p, [out]; st.async.release.gpu.global.u32 [p], 7; }";
const COMMAND: &str = "-- nvcc -cubin -arch=sm_100 -Xptxas -O0";

fn with_catalogue(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.command(line).env_remove("CICCADA_NO_CATALOGUE"))
}

#[test]
fn a_toolkit_has_the_bugs_that_the_catalogue_lists_for_it() {
    // The whole catalogue takes a minute, so CI tries every few entries.
    let bugs = catalogue().iter().filter(|bug| !bug.is_run() && !bug.kind.is_exhaustion());
    let bugs: Vec<_> = bugs.step_by(amount("CICCADA_TEST_ENTRY_STEP", 8) as usize).collect();
    let names: Vec<&str> = bugs.iter().map(|bug| bug.name.as_str()).collect();
    let results = Folder::with(&[]).run(&format!("known --json --toolkit 13.5 {}", names.join(" "))).exits(0).json();
    for (at, bug) in bugs.iter().enumerate() {
        let is_listed = bug.fails_on.contains(&toolkit("13.5").version);
        assert_eq!(results[at]["result"] == "present", is_listed, "{}", results[at]);
    }
}

#[test]
fn what_cannot_be_tried_is_never_absent() {
    let folder = Folder::with(&[]);
    let mut command =
        folder.command("known --toolkit 13.0 mbarrier-pending-count lambda-array-bound switch-on-clamped-short");
    Ran::of(command.env("CUDA_VISIBLE_DEVICES", ""))
        .exits(0)
        .says("present  lambda-array-bound")
        .says("absent   mbarrier-pending-count")
        .says("untried  switch-on-clamped-short")
        .says("has 1 of 3 known bugs; 1 are absent, and 1 could not be tried");
    folder.run("known no-such-bug").exits(2).says("has no `no-such-bug`");
}

#[test]
fn a_campaign_marks_a_bug_of_the_catalogue_as_known_and_does_not_reduce_it() {
    let folder = Folder::with(&[QUICK_GRAMMAR]);
    let line = "fuzz --grammar quick --aim cuda --arch sm_80 --no-corpus --seed 1 --jobs 1 --no-minimize --fail-on-new";
    let mut time = crate::campaign::growing_time();
    let is_it = |finding: &Value| finding["reference"] == "negative-offset-initializer";
    let (ran, finding) = eventually("the known bug", || {
        let ran = with_catalogue(&folder, &format!("{line} {}", time()));
        Some((ran, folder.findings("--status known").into_iter().find(is_it)?))
    });
    let ran = ran.says("in the catalogue of known bugs:").says(&format!("known finding {}", id_of(&finding)));
    assert_eq!(ran.status, Some(i32::from(!ran.stdout.contains(" 0 of them new"))), "{}", ran.stdout);
    assert_eq!(folder.shown(id_of(&finding))["oracle_calls"], 0);
    assert!(finding["tokens"].is_u64() && finding["title"].as_str().unwrap().contains("points before an array"));
}

#[test]
fn minimize_and_check_tell_a_reported_bug_from_another_with_its_signature() {
    let folder = Folder::with(&[("count.ptx", PENDING_COUNT), ("store.ptx", ASYNC_STORE)]);
    let minimize = |name: &str, out: &str, command: &str| {
        let ran = folder.run(&format!("minimize --no-matrix --out {out} {command} {name}.ptx")).exits(0);
        (ran, id_of(&folder.json(&format!("{out}/report.json"))).to_owned())
    };
    let plain = "-- nvcc -cubin -arch=sm_100";
    let (ran, first) = minimize("count", "first", plain);
    ran.says("catalogue, as mbarrier-pending-count").says("with PTX mbarrier.pending_count");
    assert!(!folder.path().join("state").exists());
    folder.run("import first").exits(0);
    folder.run(&format!("mark {first} reported 5012345")).exits(0);

    let check = |name: &str, command: &str| {
        folder.run(&format!("check --json {command} {name}.ptx")).exits(1).json()["finding"].clone()
    };
    let unknown = check("store", COMMAND);
    assert!(unknown["signature"] == first && unknown["id"] != first);
    let (ran, second) = minimize("store", "second", COMMAND);
    assert!(second != first && !ran.says("as st-async-global-debug").stdout.contains("5012345"));
    folder.run("import second").exits(0);
    assert_eq!([id_of(&check("count", plain)), id_of(&check("store", COMMAND))], [&first, &second]);

    let (ran, again) = minimize("count", "again", plain);
    ran.says(&format!("it is finding {first}, reported as 5012345"));
    assert_eq!(again, first);
    let shared = folder.read("again/report.json") + &folder.read("again/report.md");
    assert!(!shared.contains("5012345") && !shared.contains("catalogue"));

    folder.run("catalogue add --toolkit 13.0,13.5 first count.ptx").exits(2).says("is there already");
    folder
        .run(&format!("catalogue add --toolkit 13.0,13.5 {first} new.ptx"))
        .exits(0)
        .says("Untried: 12.0 to 12.9, 13.1 to 13.4.");
    let entry = folder.read("new.ptx");
    assert!(entry.contains("// fails_on = [\"13.5\"]\n"), "{entry}");
    let useless = "//\n// [workaround]\n// advice = 'None.'\n// replace = '-cubin'\n// with = '-cubin -w'\n\n";
    folder.write("new.ptx", entry.replacen("\n\n", &format!("\n{useless}"), 1));
    folder.run("catalogue update --toolkit 13.5 new.ptx").exits(2).says("workaround of new does not work");
}

#[test]
fn the_webhook_gets_the_reduced_case_and_a_submission_is_told_that_its_bug_is_known() {
    let (hook, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::with(&[QUICK_GRAMMAR]));
    let settings = format!("webhook = 'http://{}/'\ndashboard-url = 'https://ci/fuzz/'", hook.local_addr().unwrap());
    let service = Service::start(&folder, &format!("{QUICK_FUZZING}{settings}"), "");
    let messages = hook.incoming().map(|connection| {
        let mut request = BufReader::new(connection.unwrap());
        request.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
        let body = serde_json::Deserializer::from_reader(&mut request).into_iter::<Value>().next().unwrap().unwrap();
        request.into_inner().write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n").unwrap();
        body
    });
    let message = { messages }.find(|message| message["finding"]["stage"] == "ptxas").unwrap();
    let id = id_of(&message["finding"]);
    assert!(message["finding"]["tokens"].is_u64() && message["link"] == format!("https://ci/fuzz/#findings/{id}"));
    assert!(message["case"]["sources"][0]["text"].as_str().unwrap().contains("- 1"), "{message}");

    folder.run(&format!("mark {id} reported 4711")).exits(0);
    let known = &service.outcome(&service.submit(CRASHER))["known"];
    assert_eq!([&known["finding"]["reference"], &known["catalogued"]], ["4711", "negative-offset-initializer"]);
}
