//! The JSON API, the metrics and the health check. `docs/service.md` lists the routes.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::admission::{MAX_UPLOAD_BYTES, MAX_WAITING};
use super::{Answer, Refusal, Service, Shared, Upload, token};
use crate::campaign::{Priority, RuleRow, Status};
use crate::minimize::Progress;
use crate::report;
use crate::store::{self, Entry, Filter, Finding, Recognition, SubmissionOutcome, Urgency, WAITING};

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/status", get(status))
        .route("/api/rules", get(rules))
        .route("/api/findings", get(findings))
        .route("/api/findings/{id}", get(finding))
        .route("/api/findings/{id}/state", put(mark))
        .route("/api/findings/{id}/report.tar.gz", get(finding_archive))
        .route("/api/submissions", post(submit).layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES)))
        .route("/api/submissions/{id}", get(submission))
        .route("/api/submissions/{id}/report.tar.gz", get(submission_archive))
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum SubmissionStatus {
    Waiting {
        ahead: usize,
    },
    Running {
        progress: Progress,
    },
    Done {
        report: Box<Entry>,
        /// What was known of the bug before.
        #[serde(default)]
        known: Box<Recognition>,
    },
    NoReport {
        reason: String,
    },
}

impl Service {
    pub(super) fn entry(&self, id: &str) -> Answer<Entry> {
        self.coordinator.store.entry(id).map_err(Refusal::with(StatusCode::NOT_FOUND))
    }

    pub(super) fn submission(&self, id: &str) -> Answer<SubmissionStatus> {
        let store = &self.coordinator.store;
        let waiting = store.keys(&WAITING, "")?;
        if let Some(ahead) = waiting.iter().position(|other| other == id) {
            let progress = self.coordinator.progress(&Priority::Submission.ticket(id));
            return Ok(
                progress.map_or(SubmissionStatus::Waiting { ahead }, |progress| SubmissionStatus::Running { progress })
            );
        }
        Ok(match store.outcome(id).map_err(Refusal::with(StatusCode::NOT_FOUND))? {
            SubmissionOutcome::Report(analysis) => {
                let known = Box::new(store.view().recognize_submission(&analysis)?);
                let finding = Finding { id: known.id.clone(), ..Finding::of(&analysis) };
                SubmissionStatus::Done { report: Box::new(Entry { finding, analysis: *analysis }), known }
            }
            SubmissionOutcome::NoReport(reason) => SubmissionStatus::NoReport { reason },
        })
    }
}

/// Needs no token, and so says no more than whether work goes on.
pub(super) async fn health(State(service): Shared) -> Answer<(StatusCode, &'static str)> {
    let is_paused = block_in_place(|| service.coordinator.status())?.paused.is_some();
    Ok(if is_paused { (StatusCode::SERVICE_UNAVAILABLE, "paused\n") } else { (StatusCode::OK, "ok\n") })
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
}

async fn mark(State(service): Shared, Path(id): Path<String>, Json(marking): Json<Marking>) -> Answer<Json<Finding>> {
    block_in_place(|| {
        let finding = service
            .coordinator
            .store
            .mark(&id, marking.state, marking.reference)
            .map_err(Refusal::with(StatusCode::BAD_REQUEST))?;
        service.coordinator.update_reports(Urgency::Now);
        Ok(Json(finding))
    })
}

fn archive(entry: Entry) -> Answer<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "application/gzip")], report::archive(&report::export_files(&[entry])?)?))
}

async fn finding_archive(State(service): Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    archive(service.entry(&id)?)
}

async fn submit(State(service): Shared, Json(upload): Json<Upload>) -> Answer<(StatusCode, Json<serde_json::Value>)> {
    let coordinator = &service.coordinator;
    block_in_place(|| {
        if let Some(reason) = &service.unconfined {
            return Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, reason.clone()));
        }
        let builds = || coordinator.toolkits.iter().map(|toolkit| toolkit.build);
        let name = upload.toolkit.unwrap_or(coordinator.toolkits[0].build);
        let toolkit = builds().find(|build| name.covers(*build)).ok_or_else(|| {
            Refusal(StatusCode::BAD_REQUEST, format!("this service has CUDA {}, not {name}", builds().join(", ")))
        })?;
        let case = upload.admit().map_err(Refusal::with(StatusCode::BAD_REQUEST))?;
        // In order of arrival, and not to be guessed: the id is what keeps a submission its sender's.
        let id = format!(
            "{:011x}{}",
            std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis()),
            token::random_name()?
        );
        let accepted = coordinator.accept(&id, &store::Upload { toolkit, case }, MAX_WAITING);
        if !accepted.map_err(Refusal::with(StatusCode::INSUFFICIENT_STORAGE))? {
            return Err(Refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("{MAX_WAITING} submissions are waiting already"),
            ));
        }
        Ok((StatusCode::ACCEPTED, Json(serde_json::json!({ "id": id }))))
    })
}

async fn submission(State(service): Shared, Path(id): Path<String>) -> Answer<Json<SubmissionStatus>> {
    block_in_place(|| service.submission(&id)).map(Json)
}

async fn submission_archive(State(service): Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    match block_in_place(|| service.submission(&id))? {
        SubmissionStatus::Done { report, .. } => archive(*report),
        _ => Err(Refusal(StatusCode::NOT_FOUND, "this submission has no report".into())),
    }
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
        ("submissions_waiting", "gauge", "Submissions not yet finished", status.submissions_waiting as f64),
        (
            "worker_slots",
            "gauge",
            "Jobs that the live workers run at once",
            status.workers.iter().map(|worker| worker.slots as f64).sum(),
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
