//! The JSON API for findings, the metrics and the health check. `docs/service.md` lists the routes.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, put};
use axum::{Json, Router};
use itertools::Itertools;
use serde::Deserialize;
use tokio::task::block_in_place;

use super::{Answer, Refusal, Service, Shared};
use crate::campaign::{RuleRow, Status};
use crate::report;
use crate::store::{self, ChangedMeanwhile, Entry, Filter, Finding, Urgency};

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/status", get(status))
        .route("/api/rules", get(rules))
        .route("/api/findings", get(findings))
        .route("/api/findings/{id}", get(finding))
        .route("/api/findings/{id}/state", put(mark))
        .route("/api/findings/{id}/report.tar.gz", get(finding_archive))
}

impl Service {
    pub(super) fn entry(&self, id: &str) -> Answer<Entry> {
        self.coordinator.store.entry(id).map_err(Refusal::with(StatusCode::NOT_FOUND))
    }
}

/// Needs no token, and so says no more than whether work goes on.
pub(super) async fn health(State(service): Shared) -> Answer<(StatusCode, &'static str)> {
    let status = block_in_place(|| service.coordinator.status())?;
    Ok(match (status.paused, status.submissions_refused) {
        (Some(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "paused\n"),
        (_, Some(_)) if !service.coordinator.settings.fuzz => {
            (StatusCode::SERVICE_UNAVAILABLE, "refusing submissions\n")
        }
        _ => (StatusCode::OK, "ok\n"),
    })
}

async fn status(State(service): Shared) -> Answer<Json<Status>> {
    Ok(Json(block_in_place(|| service.coordinator.status())?))
}

async fn rules(State(service): Shared) -> Json<Vec<RuleRow>> {
    Json(block_in_place(|| service.coordinator.rule_rows()))
}

async fn findings(State(service): Shared, Query(filter): Query<Filter>) -> Answer<Json<Vec<Finding>>> {
    Ok(Json(block_in_place(|| service.coordinator.store.findings(&filter))?))
}

async fn finding(State(service): Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    let files = report::files(&service.entry(&id)?)?;
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        files.into_iter().find(|file| file.name == "report.json").context("a report has no JSON")?.text,
    ))
}

#[derive(Deserialize)]
struct Marking {
    state: store::State,
    reference: Option<String>,
    /// That of the finding when the user looked at it.
    state_changed: Option<u64>,
}

async fn mark(State(service): Shared, Path(id): Path<String>, Json(marking): Json<Marking>) -> Answer<Json<Finding>> {
    block_in_place(|| {
        let marked =
            service.coordinator.store.mark_if_unchanged(&id, marking.state, marking.reference, marking.state_changed);
        let finding = marked.map_err(|error| {
            Refusal::with(if error.is::<ChangedMeanwhile>() { StatusCode::CONFLICT } else { StatusCode::BAD_REQUEST })(
                error,
            )
        })?;
        service.coordinator.update_reports(Urgency::Now);
        Ok(Json(finding))
    })
}

pub(super) fn archive(entry: Entry) -> Answer<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "application/gzip")], report::archive(&report::export_files(&[entry])?)?))
}

async fn finding_archive(State(service): Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    archive(service.entry(&id)?)
}

async fn metrics(State(service): Shared) -> Answer<impl IntoResponse> {
    let (status, findings) = block_in_place(|| {
        anyhow::Ok((service.coordinator.status()?, service.coordinator.store.findings(&Filter::default())?))
    })?;
    let totals = status.lifetime;
    let mut text = String::new();
    for (name, kind, help, value) in [
        ("programs_total", "counter", "Programs generated", totals.programs as f64),
        ("compiles_total", "counter", "Programs compiled under one set of flags", totals.compiles as f64),
        ("accepted_total", "counter", "Programs that compiled", totals.accepted as f64),
        ("cpu_seconds_total", "counter", "CPU time of all workers", totals.cpu_seconds),
        ("minimizations_waiting", "gauge", "Findings not yet minimized", status.minimizations_waiting as f64),
        ("submissions_waiting", "gauge", "Submissions not yet begun", status.submissions_waiting as f64),
        ("submissions_running", "gauge", "Submissions under way", status.submissions_running as f64),
        (
            "submissions_refused",
            "gauge",
            "1 while no worker can confine them",
            f64::from(status.submissions_refused.is_some()),
        ),
        (
            "worker_slots",
            "gauge",
            "Jobs that the live workers run at once",
            status.workers.iter().map(|worker| worker.status.slots as f64).sum(),
        ),
        ("paused", "gauge", "1 while the disk is full or its budget used", f64::from(status.paused.is_some())),
    ] {
        let _ = writeln!(text, "# HELP ciccada_{name} {help}\n# TYPE ciccada_{name} {kind}\nciccada_{name} {value}");
    }
    text.push_str("# HELP ciccada_findings Distinct findings\n# TYPE ciccada_findings gauge\n");
    let counts = findings
        .iter()
        .counts_by(|finding| format!(r#"stage="{}",kind="{}",state="{}""#, finding.stage, finding.kind, finding.state));
    text.extend(counts.iter().sorted().map(|(labels, count)| format!("ciccada_findings{{{labels}}} {count}\n")));
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
