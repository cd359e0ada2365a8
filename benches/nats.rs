//! What NATS costs: real compiles beside local ones, and a coordinator under many stand-in workers.
//!
//! Usage: `cargo bench --bench nats -- [WORKERS [SECONDS_A_BATCH]]`

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use ciccada::campaign::remote::{Broker, Connection, Executor, work};
use ciccada::campaign::{BatchResult, Job, JobResult, WorkerStatus};
use ciccada::compile::Stop;
use ciccada::generate::Grammar;
use ciccada::minimize::Observer;
use support::*;

/// One small kernel under one set of flags, with whatever else is found ignored, so that two runs do the same work.
const HARMLESS_GRAMMAR: [(&str, &str); 1] = [(
    "quick/quick.rules",
    "core quick\nprogram quick w=1000 => __global__ void k(int *p) { *p = p[`1..99`] * `1..99`; }\nflags quick w=1000 => -std=c++20\n",
)];
const SETTINGS: &str = "grammars = ['quick']\naims = ['cuda']\narchitectures = ['8.0']\nignore = [':']\n";

/// The growth of the count of programs each second, from when it passes `from` until it passes `to`.
fn rate(service: &Service, from: f64, to: f64) -> f64 {
    let passing = |mark: f64| {
        let count = || service.get("/api/status")["lifetime"]["programs"].as_f64().filter(|count| *count >= mark);
        (eventually("progress", count), Instant::now())
    };
    let ((first, started), (last, ended)) = (passing(from), passing(to));
    (last - first) / (ended - started).as_secs_f64()
}

/// One job here and one behind NATS, at the same time and on the same batches.
fn local_and_remote() {
    let folders = [(); 2].map(|()| Folder::with(&HARMLESS_GRAMMAR));
    for folder in &folders {
        folder.run("fuzz --seed 1 --time 0s").exits(0);
    }
    let [here, there] = &folders;
    let nats = Nats::start(there, "");
    let services = [
        Service::start(here, SETTINGS, "--jobs 1"),
        Service::start(there, SETTINGS, &format!("--jobs 0 --nats {}", nats.url)),
    ];
    let _worker = start_worker(there, &format!("--grammar quick --nats {}", nats.url));
    let [local, remote] = std::thread::scope(|scope| {
        services
            .each_ref()
            .map(|service| scope.spawn(|| rate(service, 200.0, 1600.0)))
            .map(|thread| thread.join().unwrap())
    });
    println!("compiles a second: {local:.1} locally, {remote:.1} through NATS ({:.0}%)", 100.0 * remote / local);
}

/// Takes as long as a batch, and answers with statistics of a real one's size.
struct StandIn {
    time: Duration,
    rules: Vec<(u32, u64, u64)>,
}

impl Executor for StandIn {
    fn run(&self, _: &Job, _: &Stop, _: &dyn Observer) -> Result<(JobResult, f64)> {
        std::thread::sleep(self.time);
        let mut result = BatchResult { rules: self.rules.clone(), ..BatchResult::default() };
        result.totals.programs = 1;
        Ok((JobResult::Fuzzed(result), 0.0))
    }
}

fn stand_ins(count: usize, time: Duration) -> Result<()> {
    let (folder, grammar, stop) = (Folder::with(&[]), Grammar::load(&[])?, Stop::default());
    let nats = Nats::start(&folder, "");
    let service = Service::start(&folder, "niceness = 0", &format!("--jobs 0 --nats {}", nats.url));
    let executor =
        Arc::new(StandIn { time, rules: grammar.rules.iter().step_by(2).map(|rule| (rule.key, 9, 0)).collect() });
    let connection =
        Connection { nats: Some(nats.url.clone()), nats_creds: None, nats_ca: None, nats_identity: Vec::new() };
    let (runtime, version) = (
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(count + 8).enable_all().build()?,
        toolkit("13.5").version,
    );
    for number in 0..count {
        let status =
            WorkerStatus { name: format!("stand-in-{number}"), slots: 1, toolkits: vec![version], has_gpu: false };
        let broker = runtime.block_on(Broker::connect(&connection))?;
        runtime.spawn(work(broker, executor.clone(), status, grammar.fingerprint, stop.clone()));
    }
    let (reached, possible) =
        (rate(&service, 2.0 * count as f64, 10.0 * count as f64), count as f64 / time.as_secs_f64());
    println!(
        "{count} stand-ins: {reached:.1} batches a second, {:.0}% of what they can do",
        100.0 * reached / possible
    );
    stop.request();
    runtime.shutdown_background();
    Ok(())
}

fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|word| word.parse::<f64>().ok());
    let Some(count) = numbers.next() else {
        local_and_remote();
        return Ok(());
    };
    stand_ins(count as usize, Duration::from_secs_f64(numbers.next().unwrap_or(4.0)))
}
