//! How long each command and request that compiles nothing takes, on states of several sizes.
//!
//! Usage: `cargo bench --bench latency -- [FINDINGS...]`

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use ciccada::store::{Entry, Finding, Store};
use ciccada::syntax::Source;
use itertools::Itertools;
use support::*;

const RUNS: usize = 7;
/// Long enough to meet whatever the service does every few seconds.
const WATCH: Duration = Duration::from_secs(12);
const COMMANDS: [&str; 8] = [
    "--help",
    "findings",
    "findings --json --stage cicc",
    "show ID",
    "mark ID reported 1",
    "export ID --out exported",
    "rules",
    "completions bash",
];
const STATELESS_COMMANDS: [&str; 3] = ["toolkit list", "toolkit path 13.5", "generate"];
const ROUTES: &[&str] = &[
    "/health",
    "/metrics",
    "/api/status",
    "/api/rules",
    "/api/findings",
    "/api/findings/ID",
    "/api/findings/ID/report.tar.gz",
    "/page/overview",
    "/page/findings",
    "/page/findings?stage=ptxas&page=3",
    "/page/findings?search=parsing+error&order=newest",
    "/page/findings/ID",
    "/page/findings/ID/originals",
    "/page/rules",
    "/page/submit",
    "/page/submissions",
];

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

fn median_milliseconds(mut work: impl FnMut()) -> f64 {
    (0..RUNS).map(|_| milliseconds(&mut work)).sorted_by(f64::total_cmp).nth(RUNS / 2).unwrap_or_default()
}

/// Copies of a real report, each with an id and a case of its own. Gives the last id.
fn fill(folder: &Folder, model: &Entry, count: u64) -> Result<String> {
    let (store, mut analysis) = (Store::open(&folder.path().join("state"))?, model.analysis.clone());
    for number in 0..count {
        analysis.failure.id = format!("{:012x}", xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes()) >> 16);
        let padding = "int a;".repeat(number as usize % 20);
        analysis.case.sources =
            vec![Source::new("repro.cu", format!("{padding}{}", CRASHER.replace('8', &number.to_string())))];
        store.change(|changes| {
            changes.may_be_lost();
            changes.add_finding(&analysis, 1)
        })?;
    }
    store.change(|_| Ok(()))?;
    Ok(Finding::of(&analysis).id)
}

fn main() -> Result<()> {
    let sizes = std::env::args().filter_map(|word| word.parse::<u64>().ok()).collect_vec();
    let sizes = if sizes.is_empty() { vec![30, 300, 10_000] } else { sizes };
    let first = Folder::with(&[("a.cu", CRASHER)]);
    first.run("minimize --out report -- nvcc -c a.cu").exits(0);
    let model = ciccada::report::read_report(&first.path().join("report"))?;
    let mut rows: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for &count in &sizes {
        let folder = Folder::with(&[]);
        let id = fill(&folder, &model, count)?;
        let mut note = |name: String, time: f64| rows.entry(name).or_default().push(time);
        let time_command = |line: &str| {
            let mut command = folder.command(&line.replace("ID", &id));
            median_milliseconds(|| drop(Ran::of(&mut command).exits(0)))
        };
        for line in COMMANDS.iter().chain(&STATELESS_COMMANDS) {
            note(format!("`ciccada {line}`"), time_command(line));
        }
        let service = Service::start(&folder, NO_FUZZING, "");
        for line in &COMMANDS[1..7] {
            note(format!("`ciccada {line}`, while it serves"), time_command(line));
        }
        for route in ROUTES {
            let get = || assert_eq!(service.request(&route.replace("ID", &id), &service.token, None).0, 200);
            note(format!("`GET {route}`"), median_milliseconds(get));
        }
        let (started, get) = (Instant::now(), || service.request("/page/overview", &service.token, None));
        let times = std::iter::repeat_with(|| milliseconds(get)).take_while(|_| started.elapsed() < WATCH);
        note("the slowest of all `GET /page/overview` in 12 s".into(), times.fold(0.0, f64::max));
    }
    println!("| ms with this many findings | {} |\n|{}", sizes.iter().join(" | "), " --- |".repeat(sizes.len() + 1));
    for (name, times) in rows {
        println!("| {name} | {} |", times.iter().map(|time| format!("{time:.0}")).join(" | "));
    }
    Ok(())
}
