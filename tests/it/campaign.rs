use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::*;

const QUICK: &str = "fuzz --grammar quick --aim cuda --arch sm_80 --no-corpus --seed 1 --jobs 1";

/// Each call gives a longer `--time`, so that a campaign gets somewhere on a busy machine too.
pub fn growing_time() -> impl FnMut() -> String {
    let mut seconds = 0;
    move || {
        seconds = 2 * seconds + 1;
        format!("--time {seconds}s")
    }
}

fn minimized_finding(folder: &Folder) -> Option<Value> {
    let findings = folder.run("findings --json --stage ptxas").exits(0).json();
    findings.as_array().unwrap().iter().find(|finding| finding["tokens"].is_u64()).cloned()
}

/// A state with one minimized finding, and that finding.
fn after_a_campaign() -> (Folder, Value) {
    let folder = Folder::with(&[QUICK_GRAMMAR]);
    let running = folder.start(&mut folder.command(QUICK), "log");
    let finding = eventually("a minimized finding, asked for while the campaign runs", || minimized_finding(&folder));
    folder.run(&format!("show {}", finding["id"].as_str().unwrap())).exits(0).says("Parsing error");
    folder.run(QUICK).exits(2).says("already running");
    assert_eq!(running.end_with(Signal::SIGINT), Some(0), "{}", folder.read("log"));
    (folder, finding)
}

#[test]
fn a_campaign_finds_minimizes_resumes_and_exports() {
    let (folder, finding) = after_a_campaign();
    let id = finding["id"].as_str().unwrap();
    assert!(folder.read("log").contains(&format!("new finding {id}")));
    let hits = || minimized_finding(&folder).unwrap()["hits"].as_u64().unwrap();
    let (before, mut time) = (hits(), growing_time());
    let summary = eventually("more hits", || {
        Some(folder.run(&format!("{QUICK} {} --json --no-minimize", time())).exits(0).json())
            .filter(|_| hits() > before)
    });
    assert!(
        ["programs", "compiles", "findings", "cpu_seconds"].iter().all(|field| summary[field].as_f64() > Some(0.0)),
        "{summary}"
    );
    let rules = folder.run("rules --grammar quick --json").exits(0).json();
    assert!(
        rules
            .as_array()
            .unwrap()
            .iter()
            .any(|row| row["rule"] == "program.quick" && row["weight"].as_f64() < Some(1.0))
    );

    folder.run(&format!("export {id} --out bugs.tar.gz")).exits(0);
    let elsewhere = Folder::with(&[]);
    Ran::of(Command::new("tar").arg("-xzf").arg(folder.path().join("bugs.tar.gz")).current_dir(elsewhere.path()))
        .exits(0);
    repro_script(&elsewhere.path().join(format!("ptxas-bad-output-{id}")), "13.5").exits(0);
    elsewhere.run("import .").exits(0).says("1 of them new");
    assert_eq!(minimized_finding(&elsewhere).unwrap()["hits"], hits());

    folder.run(&format!("mark {id} reported 4711")).exits(0);
    assert_eq!(folder.run("findings --json --status reported").json()[0]["reference"], "4711");
    folder.run(&format!("mark {id} fixed 13.5")).exits(0);
    folder.run("recheck --toolkit 13.5 --junit results/back.xml").exits(1).says(&format!("{id}  back"));
    let junit = folder.read("results/back.xml");
    assert!(junit.contains(&format!(r#"name="{id}"><failure message="back: ptxas: rejects cicc&#x27;s"#)), "{junit}");
    folder.run("recheck --toolkit 13.5 --junit results/back.xml").exits(0).says("still fails");
    let junit = folder.read("results/back.xml");
    assert!(junit.contains(r#"failures="0""#) && junit.contains(&format!(r#"name="{id}"><skipped "#)), "{junit}");
}

#[test]
fn only_a_new_finding_fails_ci() {
    let folder = Folder::with(&[QUICK_GRAMMAR]);
    let mut time = growing_time();
    let mut run = || folder.run(&format!("{QUICK} {} --no-minimize --fail-on-new --json", time()));
    assert_eq!(eventually("a finding", || Some(run()).filter(|ran| ran.json()["findings"] != 0)).status, Some(1));
    let again = run();
    assert_eq!(again.status, Some(i32::from(again.json()["new_findings"] != 0)));
}

#[test]
fn a_release_that_lacks_the_bug_marks_it_fixed() {
    let (case, folder) = (Case::named("classify/lambda-array-bound"), Folder::with(&[]));
    case.run(&["minimize", "--no-matrix", "--out", folder.path().join("bug").to_str().unwrap()]).exits(0);
    folder.run("import bug").exits(0);
    folder.run("recheck --toolkit 13.0").exits(0).says("still fails");
    folder.run("recheck --toolkit 13.5").exits(0).says("fixed");
    assert_eq!(folder.run("findings --json").json()[0]["state"], "fixed");
    for (since, listed) in [("12.9", 1), ("13.0", 0), ("1h", 1), ("2999-01-01", 0)] {
        assert_eq!(folder.findings(&format!("--since {since}")).len(), listed, "{since}");
    }

    folder.write("suite/index.html", "my own page");
    folder.run("export --all --ctest --out suite").exits(0);
    assert_eq!(folder.read("suite/index.html"), "my own page");
    assert!(folder.read("suite/ciccada-index.html").contains("cudafe-signal-"));
    let ctest = |nvcc: &str| Ran::of(Command::new("ctest").current_dir(folder.path().join("suite")).env("NVCC", nvcc));
    ctest(&nvcc("13.5")).exits(0).says("0 tests failed out of 2");
    ctest(&nvcc("13.0")).exits(8).says("1 tests failed out of 2").says("2 - cudafe-signal-");
    ctest("no-such-nvcc").exits(8).says("(Skipped)").says("1 - nvcc (Failed)");
}

#[test]
fn every_kind_of_batch_gets_programs_accepted() {
    let own = ("own/a.cu", "#include \"a.h\"\n__global__ void k(int *p) { int n = twice(*p); p[1] = n + 1; }");
    let folder = Folder::with(&[own, ("own/a.h", "__device__ int twice(int n) { return 2 * n; }")]);
    for aim in ["corpus", "link", "ptx", "nvrtc"] {
        let run = || {
            folder
                .run(&format!(
                    "fuzz --aim {aim} --corpus own --no-corpus --no-minimize --time 2s --jobs 1 --seed 1 --json"
                ))
                .exits(0)
        };
        eventually(aim, || (run().json()["accepted"].as_u64() > Some(0)).then_some(()));
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = Folder::with(&[("state/format", "3\n"), ("state/database/db", "from the future")]);
    folder.run("findings").exits(2).says("newer ciccada");
    assert_eq!(folder.read("state/database/db"), "from the future");
}
