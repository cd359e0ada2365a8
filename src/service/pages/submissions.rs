//! The form for a submission, the list of one's own, and the page of each.

use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::{Page, Paging, page, report, toolkit_names};
use crate::report::kept_text;
use crate::service::submissions::sender;
use crate::service::upload::{MAX_FILES, MAX_UPLOAD_BYTES, SOURCE_NAME};
use crate::service::{Shared, SubmissionStatus};

#[derive(Deserialize)]
pub(super) struct Earlier {
    /// The id of a submission whose command and toolkit the form starts with.
    from: Option<String>,
}

pub(super) async fn form(State(service): Shared, Query(Earlier { from }): Query<Earlier>) -> Page {
    page("submit", || {
        let (coordinator, names) = (&service.coordinator, toolkit_names(&service));
        let earlier = from.and_then(|id| coordinator.store.summary(&id));
        let chosen =
            coordinator.toolkits.iter().position(|own| earlier.as_ref().is_some_and(|one| one.toolkit == own.build));
        Ok(json!({
            "refusal": coordinator.submissions_refused(),
            "command": earlier.map(|summary| summary.command()).unwrap_or_default(),
            "toolkit": names[chosen.unwrap_or(0)],
            "toolkits": names,
            "source_name": SOURCE_NAME,
            "most_bytes": MAX_UPLOAD_BYTES,
            "most_files": MAX_FILES,
        }))
    })
}

pub(super) async fn list(State(service): Shared, headers: HeaderMap, Query(paging): Query<Paging>) -> Page {
    page("submissions", || {
        let (own, others): (Vec<_>, Vec<_>) =
            service.submissions(sender(&headers)?)?.into_iter().partition(|row| row.own.is_some());
        Ok(json!({ "list": paging.of(&own), "others": others.len(), "query": {} }))
    })
}

pub(super) async fn show(State(service): Shared, Path(id): Path<String>) -> Page {
    page("submission", || {
        let mut values = match service.submission(&id)? {
            SubmissionStatus::Done { report: entry, known } => json!({
                "state": "done",
                "report": report::values(&entry, &format!("api/submissions/{id}"))?,
                "finding": entry.finding,
                "known": known.sentences(entry.analysis.toolkit),
                "is_finished": entry.analysis.is_minimized,
                "kept": kept_text(&entry.analysis).into_iter().map(|kept| (kept.what, kept.items)).collect_vec(),
            }),
            status => json!(status),
        };
        if let Some(summary) = service.coordinator.store.summary(&id) {
            values["summary"] = json!({
                "sources": summary.arguments.sources().collect_vec(),
                "command": summary.command(),
                "submitted": summary.submitted,
                "toolkit": summary.toolkit,
                "notes": summary.notes,
            });
        }
        values["id"] = id.into();
        Ok(values)
    })
}
