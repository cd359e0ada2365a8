//! The first page: what goes on, and what is new.

use axum::extract::State;
use itertools::Itertools;
use serde_json::json;

use super::plot::Plot;
use super::{Page, page, toolkit_names};
use crate::campaign::{Priority, Status};
use crate::service::Shared;
use crate::store::{self, Filter, HISTORY, ONLY, Sample};
use crate::triage::Validity;

const LATEST_FINDINGS: usize = 6;
const DAY: u64 = 24 * 3600;

pub(super) async fn show(State(service): Shared) -> Page {
    page("overview", || {
        let (mut status, store) = (service.coordinator.status()?, &service.coordinator.store);
        let (findings, history) = (store.findings(&Filter::default())?, store.get(&HISTORY, ONLY)?.unwrap_or_default());
        status.workers.iter_mut().for_each(|worker| worker.jobs.sort_by_key(|activity| activity.job));
        Ok(json!({
            "headline": headline(&status, service.coordinator.settings.fuzz),
            "toolkits": toolkit_names(&service),
            "plots": plots(&history, findings.len()),
            "total": findings.len(),
            "valid": findings.iter().filter(|finding| finding.input == Validity::Valid).count(),
            "recent": findings.iter().filter(|finding| finding.first_seen + DAY > store::now()).count(),
            "findings": findings.iter().k_largest_by_key(LATEST_FINDINGS, |finding| finding.first_seen).collect_vec(),
            "status": status,
        }))
    })
}

fn headline(status: &Status, is_set_to_fuzz: bool) -> &'static str {
    let jobs = status.workers.iter().flat_map(|worker| &worker.jobs);
    match jobs.map(|activity| activity.job).max() {
        _ if status.paused.is_some() => "Paused",
        _ if status.workers.is_empty() => "No worker is connected",
        Some(Priority::Submission) => "Working on submissions",
        Some(Priority::Replay) => "Trying findings on a new build",
        Some(Priority::Minimize) => "Minimizing findings",
        _ if is_set_to_fuzz => "Fuzzing",
        _ => "Waiting for submissions; fuzzing is off",
    }
}

fn plots(history: &[Sample], findings: usize) -> [Plot; 2] {
    // Each rate holds from one sample to the next. Batches are counted as they end, so a short stretch would jump.
    const SHORTEST_STRETCH: u64 = 20;
    let spaced = history.iter().dedup_by(|first, next| next.time < first.time + SHORTEST_STRETCH).collect_vec();
    let rates = |count: fn(&Sample) -> u64| {
        let rate = |(from, to): (&&Sample, &&Sample)| {
            (from.time, count(to).saturating_sub(count(from)) as f64 / (to.time - from.time) as f64)
        };
        spaced.iter().tuple_windows().map(rate).collect_vec()
    };
    let layers =
        [("reducing", rates(|sample| sample.compiles + sample.tests)), ("fuzzing", rates(|sample| sample.compiles))];
    let counts = history.iter().map(|sample| (sample.time, sample.findings as f64));
    let counts = counts.chain([(store::now(), findings as f64)]).collect();
    [
        Plot::new("Compiles a second", &layers, spaced.last().map_or(0, |sample| sample.time)),
        Plot::new("Distinct findings", &[("findings", counts)], store::now()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_counts_the_tests_of_reductions() {
        let sample = |time, compiles, tests| Sample { time, compiles, tests, cpu_seconds: 0.0, findings: 0 };
        let [rate, _] = plots(&[sample(100, 0, 0), sample(130, 300, 0), sample(131, 400, 0), sample(160, 300, 600)], 0);
        let layers = &json!(rate)["layers"];
        assert_eq!(layers[0]["outline"], "M0 100V50.0H50.0V0.0H100.0V100Z");
        assert_eq!(layers[1]["outline"], "M0 100V50.0H50.0V100.0H100.0V100Z");
    }
}
