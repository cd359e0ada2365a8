//! The dashboard: a shell that holds the token, and pages that it fetches with it.

mod findings;
mod overview;
mod plot;
mod report;
mod submissions;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::{Answer, Service, Shared};
use crate::report::render;
use crate::toolkit::Toolkit;

const ROWS_PER_PAGE: usize = 100;

type Page = Answer<Html<String>>;

/// Holds nothing of the service's, so it needs no token.
pub(super) fn shell() -> Router<Arc<Service>> {
    macro_rules! file {
        ($kind:literal, $name:literal) => {
            get(|| async {
                ([(header::CONTENT_TYPE, $kind)], include_str!(concat!("../../../templates/dashboard/", $name)))
            })
        };
    }
    Router::new()
        .route("/", file!("text/html; charset=utf-8", "shell.html"))
        .route("/dashboard.css", file!("text/css", "dashboard.css"))
        .route("/dashboard.js", file!("text/javascript", "dashboard.js"))
        .route("/pages.js", file!("text/javascript", "pages.js"))
        .route("/service.js", file!("text/javascript", "service.js"))
        .route("/upload.js", file!("text/javascript", "upload.js"))
}

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/page/overview", get(overview::show))
        .route("/page/findings", get(findings::list))
        .route("/page/findings/{id}", get(findings::show))
        .route("/page/findings/{id}/originals", get(findings::originals))
        .route("/page/rules", get(rules))
        .route("/page/submit", get(submissions::form))
        .route("/page/submissions", get(submissions::list))
        .route("/page/submissions/{id}", get(submissions::show))
}

/// Their versions, or their builds where two have one version.
fn toolkit_names(service: &Service) -> Vec<String> {
    let toolkits = &service.coordinator.toolkits;
    let versions = toolkits.iter().counts_by(|toolkit| toolkit.version);
    let name = |one: &Toolkit| if versions[&one.version] > 1 { one.build } else { one.version.into() }.to_string();
    toolkits.iter().map(name).collect()
}

fn page(name: &str, values: impl FnOnce() -> Answer<Value>) -> Page {
    block_in_place(|| {
        let mut values = values()?;
        values["now"] = crate::store::now().into();
        Ok(Html(render(&format!("dashboard/{name}.html"), values)?))
    })
}

#[derive(Deserialize)]
struct Paging {
    #[serde(default)]
    page: usize,
}

impl Paging {
    fn of(&self, all: &[impl Serialize]) -> Value {
        let pages = all.len().div_ceil(ROWS_PER_PAGE);
        let page = self.page.min(pages.saturating_sub(1));
        let rows = all.chunks(ROWS_PER_PAGE).nth(page).unwrap_or_default();
        json!({ "rows": rows, "total": all.len(), "page": page, "pages": pages })
    }
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    search: String,
}

async fn rules(State(service): Shared, Query(Search { search }): Query<Search>, Query(paging): Query<Paging>) -> Page {
    page("rules", || {
        let (mut rows, words) = (service.coordinator.rule_rows(), search.to_lowercase());
        rows.retain(|row| {
            let text = format!("{} {} {}", row.rule, row.place, row.findings.join(" ")).to_lowercase();
            words.split_whitespace().all(|word| text.contains(word))
        });
        Ok(json!({ "list": paging.of(&rows), "query": { "search": search } }))
    })
}
