//! What NATS costs: real compiles beside local ones, and a coordinator under many stand-in workers.
//!
//! Usage: `cargo bench --bench nats -- [WORKERS [SECONDS_A_BATCH]]`

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use ciccada::campaign::{BatchResult, JobResult};
use itertools::Itertools;
use support::*;

const SETTINGS: &str = "grammars = ['quick']\naims = ['cuda']\narchitectures = ['8.0']\n";
const JOBS: usize = 2;

/// Stands in for core.rules, with one small kernel as the only program. A finding would bring a reduction of half a
/// minute, and mutants in the batches that are planned next, which differ between the two sides.
fn harmless_grammar() -> String {
    let kernel = "program quick => __global__ void k(int *p) { *p = p[`1..99`] * `1..99`; }";
    let core = include_str!("../grammars/core.rules").replace("\nprogram ", "\nunused ");
    format!("{core}core quick\n{kernel}\nflags quick w=1000 => -std=c++20\n")
}

/// Programs a second, over `span` programs that follow the next `warm_up`.
fn rate(service: &Service, warm_up: f64, span: f64) -> f64 {
    let count = || service.get("/api/status")["lifetime"]["programs"].as_f64().unwrap();
    let passing = |mark: f64| (eventually("progress", || Some(count()).filter(|count| *count >= mark)), Instant::now());
    let (first, started) = passing(count() + warm_up);
    let (last, ended) = passing(first + span);
    assert_eq!(service.get("/api/findings"), serde_json::json!([]));
    (last - first) / (ended - started).as_secs_f64()
}

fn compiles_a_second(seed: u64, is_remote: bool) -> f64 {
    let folder = Folder::with(&[("quick/core.rules", &harmless_grammar())]);
    folder.run(&format!("fuzz --seed {seed} --time 0s")).exits(0);
    let nats = is_remote.then(|| Nats::start(&folder, ""));
    let options = nats.as_ref().map_or(format!("--jobs {JOBS}"), |nats| format!("--jobs 0 --nats {}", nats.url));
    let service = Service::start(&folder, SETTINGS, &options);
    let worker = |nats: &Nats| start_worker(&folder, &format!("--grammar quick --nats {}", nats.url));
    let _workers = nats.iter().flat_map(|nats| [nats; JOBS]).map(worker).collect_vec();
    rate(&service, 400.0, 3600.0)
}

fn stand_ins(count: usize, time: Duration) {
    let folder = Folder::with(&[]);
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, "niceness = 0", &format!("--jobs 0 --nats {}", nats.url));
    let mut workers = StandIns::new(&nats);
    // Statistics of a real batch's size.
    let rules = workers.grammar.rules.iter().step_by(2).map(|rule| (rule.key, 9, 0)).collect_vec();
    for rules in vec![rules; count] {
        workers.add("13.5", move |_| {
            std::thread::sleep(time);
            let mut result = BatchResult { rules: rules.clone(), ..BatchResult::default() };
            result.totals.programs = 1;
            Ok(JobResult::Fuzzed(result))
        });
    }
    let (reached, possible) =
        (rate(&service, 2.0 * count as f64, 8.0 * count as f64), count as f64 / time.as_secs_f64());
    println!(
        "{count} stand-ins: {reached:.1} batches a second, {:.0}% of what they can do",
        100.0 * reached / possible
    );
}

fn main() {
    let mut numbers = std::env::args().filter_map(|word| word.parse::<f64>().ok());
    if let Some(count) = numbers.next() {
        return stand_ins(count as usize, Duration::from_secs_f64(numbers.next().unwrap_or(4.0)));
    }
    for seed in 1..=3 {
        let [local, remote] = [false, true].map(|is_remote| compiles_a_second(seed, is_remote));
        println!(
            "seed {seed}: {local:.1} compiles a second locally, {remote:.1} through NATS ({:.0}%)",
            100.0 * remote / local
        );
    }
}
