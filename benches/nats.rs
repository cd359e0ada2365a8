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

/// Small kernels that crowd out every other program. A finding would add mutants to the batches that are planned
/// next, and those are not the same ones on both sides, since remote batches are planned ahead.
fn harmless_grammar() -> String {
    let kernel =
        |number| format!("program k{number} w=1000 => __global__ void k(int *p) {{ *p = p[`1..99`] * {number}; }}\n");
    format!("core quick\nflags quick w=1000 => -std=c++20\n{}", (0..500).map(kernel).join(""))
}

/// The growth of the count of programs each second, from when it passes `from` until it passes `to`.
fn rate(service: &Service, from: f64, to: f64) -> f64 {
    let passing = |mark: f64| {
        let count = || service.get("/api/status")["lifetime"]["programs"].as_f64().filter(|count| *count >= mark);
        (eventually("progress", count), Instant::now())
    };
    let ((first, started), (last, ended)) = (passing(from), passing(to));
    (last - first) / (ended - started).as_secs_f64()
}

fn compiles_a_second(seed: u64, is_remote: bool) -> f64 {
    let folder = Folder::with(&[("quick/quick.rules", &harmless_grammar())]);
    folder.run(&format!("fuzz --seed {seed} --time 0s")).exits(0);
    let nats = is_remote.then(|| Nats::start(&folder, ""));
    let options = nats.as_ref().map_or(format!("--jobs {JOBS}"), |nats| format!("--jobs 0 --nats {}", nats.url));
    let service = Service::start(&folder, SETTINGS, &options);
    let worker = |nats: &Nats| start_worker(&folder, &format!("--grammar quick --nats {}", nats.url));
    let _workers = nats.iter().flat_map(|nats| [nats; JOBS]).map(worker).collect_vec();
    rate(&service, 400.0, 4000.0)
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
        (rate(&service, 2.0 * count as f64, 10.0 * count as f64), count as f64 / time.as_secs_f64());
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
