//! Leaves the service running, with a submission every five minutes, and notes each minute what it holds.
//!
//! Usage: `cargo bench --bench soak -- [MINUTES [FOLDER_FOR_THE_FINDINGS]]`

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use support::*;

const SETTINGS: &str = "jobs = 2\nniceness = 0\ndisk-budget = '64 MiB'";
const PAGES: [&str; 4] = ["/page/overview", "/page/findings", "/page/rules", "/metrics"];

fn megabytes_in(folder: &Path) -> f64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.map(|file| file.len()).sum::<u64>() as f64 / 1e6
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|word| !word.starts_with("--"));
    let minutes: u64 = arguments.next().map_or(60, |minutes| minutes.parse().unwrap());
    let folder = Folder::with(&[]);
    let service = Service::start(&folder, SETTINGS, "");
    let (started, mut submissions, process) =
        (SystemTime::now(), Vec::new(), format!("/proc/{}", service.running.0.id()));
    let elapsed = || started.elapsed().unwrap();
    println!("minute resident-MB threads descriptors state-MB scratch-MB CPU-minutes programs findings to-minimize");
    for minute in 1..=minutes {
        submissions.extend((minute % 5 == 2).then(|| service.submit(CRASHER)));
        std::thread::sleep(Duration::from_secs(60 * minute).saturating_sub(elapsed()));
        assert!(PAGES.iter().all(|page| service.request(page, &service.token, None).0 == 200));
        let memory = std::fs::read_to_string(format!("{process}/statm")).unwrap();
        let (status, count) =
            (service.get("/api/status"), |name| std::fs::read_dir(format!("{process}/{name}")).unwrap().count());
        println!(
            "{:.1} {:.0} {} {} {:.1} {:.1} {:.1} {} {} {}",
            elapsed().as_secs_f64() / 60.0,
            memory.split(' ').nth(1).unwrap().parse::<f64>().unwrap() * 4096.0 / 1e6,
            count("task"),
            count("fd"),
            megabytes_in(&folder.path().join("state")),
            megabytes_in(&folder.path().join("scratch")),
            status["run"]["cpu_seconds"].as_f64().unwrap() / 60.0,
            status["run"]["programs"],
            service.get("/api/findings").as_array().unwrap().len(),
            status["minimizations_waiting"],
        );
    }
    let reported = submissions.iter().filter(|id| service.outcome(id)["state"] == "done").count();
    println!("{reported} of {} submissions have a report", submissions.len());
    assert_eq!(service.running.end_with(Signal::SIGTERM), Some(0));
    let log = folder.read("service.log");
    log.lines().filter(|line| !line.starts_with("new finding ")).for_each(|line| println!("{line}"));
    if let Some(kept) = arguments.next() {
        Ran::of(folder.command("export --all --out").arg(std::path::absolute(kept).unwrap())).exits(0);
    }
}
