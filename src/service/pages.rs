//! The dashboard: a shell that holds the token, and pages that it fetches with it.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;
use strum::IntoEnumIterator;
use tokio::task::block_in_place;

use super::plot::Plot;
use super::{Answer, Service, Shared, SubmissionStatus};
use crate::report::{View, render, scrubbed};
use crate::store::{self, Entry, Filter, HISTORY, ONLY};
use crate::toolkit::Toolkit;
use crate::verdict::{Kind, Stage};

const FINDINGS_PER_PAGE: usize = 100;

/// Holds nothing of the service's, so it needs no token.
pub(super) fn shell() -> Router<Arc<Service>> {
    let file =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("../../templates/dashboard/shell.html")))
        .route("/dashboard.js", file("text/javascript", include_str!("../../templates/dashboard/dashboard.js")))
        .route("/dashboard.css", file("text/css", include_str!("../../templates/dashboard/dashboard.css")))
}

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/page/overview", get(overview))
        .route("/page/findings", get(findings))
        .route("/page/findings/{id}", get(finding))
        .route("/page/rules", get(rules))
        .route("/page/submit", get(submit))
        .route("/page/submissions/{id}", get(submission))
}

/// Their versions, or their builds where two have one version.
fn toolkit_names(service: &Service) -> Vec<String> {
    let toolkits = &service.coordinator.toolkits;
    let versions = toolkits.iter().counts_by(|toolkit| toolkit.version);
    let name = |one: &Toolkit| if versions[&one.version] > 1 { one.build } else { one.version.into() }.to_string();
    toolkits.iter().map(name).collect()
}

fn page(name: &str, values: impl FnOnce() -> Answer<serde_json::Value>) -> Answer<Html<String>> {
    block_in_place(|| Ok(Html(render(&format!("dashboard/{name}.html"), values()?)?)))
}

async fn overview(State(service): Shared) -> Answer<Html<String>> {
    page("overview", || {
        let (status, store) = (service.coordinator.status()?, &service.coordinator.store);
        let (findings, mut history) =
            (store.findings(&Filter::default())?, store.get(&HISTORY, ONLY)?.unwrap_or_default());
        history.push(store::Sample {
            time: store::now(),
            compiles: status.lifetime.compiles,
            cpu_seconds: status.lifetime.cpu_seconds,
            findings: findings.len(),
        });
        // The last stretch is left out of the rate, since batches under way have not been counted.
        let rates = history.iter().dropping_back(1).tuple_windows().map(|(a, b)| {
            (b.time, b.compiles.saturating_sub(a.compiles) as f64 / b.time.saturating_sub(a.time).max(1) as f64)
        });
        let counts = history.iter().map(|sample| (sample.time, sample.findings as f64));
        let plots = [
            Plot::new("Compiles a second", &rates.collect_vec()),
            Plot::new("Distinct findings", &counts.collect_vec()),
        ];
        let latest = findings.iter().k_largest_by_key(8, |finding| finding.first_seen).collect_vec();
        Ok(json!({ "status": status, "plots": plots, "total": findings.len(), "findings": latest }))
    })
}

#[derive(Deserialize)]
struct Paging {
    #[serde(default)]
    page: usize,
}

async fn findings(
    State(service): Shared,
    Query(filter): Query<Filter>,
    Query(Paging { page: number }): Query<Paging>,
) -> Answer<Html<String>> {
    page("findings", || {
        let all = service.coordinator.store.findings(&filter)?;
        let toolkits = toolkit_names(&service);
        Ok(json!({
            "findings": all.chunks(FINDINGS_PER_PAGE).nth(number).unwrap_or_default(),
            "total": all.len(),
            "page": number,
            "pages": all.len().div_ceil(FINDINGS_PER_PAGE),
            "filter": filter,
            "choices": [("stage", json!(Stage::iter().collect_vec())), ("kind", json!(Kind::iter().collect_vec())), ("state", json!(store::State::iter().collect_vec())), ("toolkit", json!(toolkits))],
        }))
    })
}

fn report_values(entry: &Entry, download: String) -> Answer<serde_json::Value> {
    let mut values = json!(View::new(&entry.finding, &scrubbed(&entry.analysis))?);
    (values["download"], values["name"]) = (download.into(), entry.finding.name().into());
    Ok(values)
}

async fn finding(State(service): Shared, Path(id): Path<String>) -> Answer<Html<String>> {
    page("finding", || {
        let entry = service.entry(&id)?;
        let mut values = report_values(&entry, format!("api/findings/{}/report.tar.gz", entry.finding.id))?;
        values["related"] = json!(service.coordinator.store.related(&entry.finding.id)?);
        values["states"] = json!(store::State::iter().collect_vec());
        Ok(values)
    })
}

async fn rules(State(service): Shared) -> Answer<Html<String>> {
    page("rules", || Ok(json!({ "rules": service.coordinator.rule_rows() })))
}

async fn submit(State(service): Shared) -> Answer<Html<String>> {
    page("submit", || Ok(json!({ "refusal": service.unconfined, "toolkits": toolkit_names(&service) })))
}

async fn submission(State(service): Shared, Path(id): Path<String>) -> Answer<Html<String>> {
    match block_in_place(|| service.submission(&id))? {
        SubmissionStatus::Done { report, known } => page("finding", || {
            let mut values = report_values(&report, format!("api/submissions/{id}/report.tar.gz"))?;
            values["known"] = json!(known.sentences(report.analysis.toolkit));
            Ok(values)
        }),
        status => page("submission", || Ok(json!(status))),
    }
}
