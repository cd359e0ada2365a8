//! Taking, listing and deleting submissions.
//!
//! All users share the token, so it does not say whose a submission is. Its id does: whoever knows that may read and
//! delete it. A list gives ids, names and commands only to the sender who made them, known by a secret of their own.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tokio::task::block_in_place;

use super::upload::MAX_UPLOAD_BYTES;
use super::{Answer, Refusal, Service, Shared, Upload, api, token};
use crate::minimize::Progress;
use crate::store::{self, Entry, Finding, Recognition, SubmissionOutcome, Summary, WAITING};
use crate::toolkit::BuildId;

pub(super) const SENDER_HEADER: &str = "Ciccada-Sender";
const MAX_WAITING: usize = 100;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/api/submissions", get(list).post(submit).layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES)))
        .route("/api/submissions/{id}", get(status).delete(delete))
        .route("/api/submissions/{id}/report.tar.gz", get(archive))
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum SubmissionStatus {
    Waiting {
        ahead: usize,
        /// No worker that could take it is connected.
        #[serde(default)]
        lacks_worker: bool,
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
        /// What was tried, and what to try.
        #[serde(default)]
        advice: Vec<String>,
    },
}

/// A row of the list.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub submitted: u64,
    pub toolkit: BuildId,
    /// That of its [`SubmissionStatus`].
    pub state: String,
    #[serde(flatten)]
    pub own: Option<OwnSubmission>,
}

/// What only its sender is told.
#[derive(Serialize, Deserialize)]
pub struct OwnSubmission {
    pub id: String,
    pub sources: Vec<String>,
    pub command: String,
    pub outcome: Option<String>,
}

pub(super) fn sender(headers: &HeaderMap) -> Answer<Option<&str>> {
    let Some(value) = headers.get(SENDER_HEADER) else { return Ok(None) };
    let secret = value.to_str().ok().filter(|text| (token::LEAST_LENGTH..=256).contains(&text.len()));
    let refusal = || format!("{SENDER_HEADER} must be a secret of {} to 256 characters", token::LEAST_LENGTH);
    secret.map(Some).ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, refusal()))
}

impl Service {
    /// The sender's own, and others' that are not finished. Newest first.
    pub(super) fn submissions(&self, sender: Option<&str>) -> Answer<Vec<Listed>> {
        let store = &self.coordinator.store;
        let (unfinished, running) = (store.keys(&WAITING, "")?, self.coordinator.running_submissions());
        let row = |(id, summary): (String, Summary)| {
            let pair = summary.sender.as_deref().zip(sender);
            let is_own = pair.is_some_and(|(stored, given)| stored.as_bytes().ct_eq(given.as_bytes()).into());
            let is_unfinished = unfinished.contains(&id);
            let state = match &summary.ending {
                Some(ending) if !is_unfinished && ending.has_report => "done",
                Some(_) if !is_unfinished => "no-report",
                _ if running.contains_key(&id) => "running",
                _ => "waiting",
            };
            let (outcome, command) = (summary.ending.as_ref().map(|ending| ending.headline.clone()), summary.command());
            let sources = summary.arguments.sources().map(String::from).collect();
            let own = is_own.then_some(OwnSubmission { id, sources, command, outcome });
            let listed = Listed { submitted: summary.submitted, toolkit: summary.toolkit, state: state.into(), own };
            (is_own || is_unfinished).then_some(listed)
        };
        Ok(store.summaries().into_iter().rev().filter_map(row).collect())
    }

    pub(super) fn submission(&self, id: &str) -> Answer<SubmissionStatus> {
        let store = &self.coordinator.store;
        let unfinished = store.view().under(&WAITING, "")?;
        if let Some(toolkit) = unfinished.get(id) {
            let mut running = self.coordinator.running_submissions();
            if let Some(activity) = running.remove(id) {
                return Ok(SubmissionStatus::Running { progress: activity.progress.unwrap_or_default() });
            }
            let ahead = unfinished.keys().filter(|other| other.as_str() < id && !running.contains_key(*other)).count();
            let confining = self.coordinator.workers().into_iter().filter(|worker| worker.unconfined.is_none());
            let lacks_worker =
                confining.flat_map(|worker| worker.status.toolkits).all(|own| own.version != toolkit.version);
            return Ok(SubmissionStatus::Waiting { ahead, lacks_worker });
        }
        Ok(match store.outcome(id).map_err(Refusal::with(StatusCode::NOT_FOUND))? {
            SubmissionOutcome::Report(analysis) => {
                let known = Box::new(store.view().recognize_submission(&analysis)?);
                let finding = Finding { id: known.id.clone(), ..Finding::of(&analysis) };
                SubmissionStatus::Done { report: Box::new(Entry { finding, analysis: *analysis }), known }
            }
            SubmissionOutcome::NoReport(reason) => {
                let builds = self.coordinator.toolkits.iter().map(|toolkit| toolkit.build).collect_vec();
                let advice = store.summary(id).map(|summary| advice(&reason, &summary, &builds)).unwrap_or_default();
                SubmissionStatus::NoReport { reason, advice }
            }
        })
    }
}

fn advice(reason: &str, summary: &Summary, builds: &[BuildId]) -> Vec<String> {
    let mut advice = vec![format!("Tried with CUDA {}: {}", summary.toolkit, summary.command())];
    if reason.contains("No such file") || reason.contains("cannot open source file") {
        advice.push(
            "Send that header in its folder, and name the folder with -I. `ciccada submit` gathers headers by itself."
                .into(),
        );
    }
    if reason.starts_with("it compiles") {
        if summary.arguments.architectures().is_empty() {
            advice.push("The command names no architecture, and many bugs show on only some. Add your build's, such as -arch=sm_90.".into());
        }
        let others = builds.iter().filter(|build| **build != summary.toolkit).join(", ");
        advice.push(match others.is_empty() {
            true => "Compare this release with your `nvcc --version`, and the command with the one in your build log.".into(),
            false => format!("Compare the command with the one in your build log, or try another of this service's toolkits: {others}."),
        });
        advice.push("`ciccada minimize FILE` on your own machine uses your host compiler, and searches architectures and flags.".into());
    }
    if reason.contains("the service's limit") {
        advice.push("`ciccada minimize` on your own machine has no time limit.".into());
    }
    advice
}

async fn list(State(service): Shared, headers: HeaderMap) -> Answer<Json<Vec<Listed>>> {
    block_in_place(|| service.submissions(sender(&headers)?)).map(Json)
}

async fn submit(State(service): Shared, headers: HeaderMap, Json(upload): Json<Upload>) -> Answer<impl IntoResponse> {
    let (coordinator, sender) = (&service.coordinator, sender(&headers)?.map(String::from));
    block_in_place(|| {
        if let Some(reason) = coordinator.submissions_refused() {
            return Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, reason));
        }
        let builds = || coordinator.toolkits.iter().map(|toolkit| toolkit.build);
        let find = |name: BuildId| {
            let reason = || format!("this service has CUDA {}, not {name}", builds().join(", "));
            builds().find(|build| name.covers(*build)).ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, reason()))
        };
        let toolkit = find(upload.toolkit.unwrap_or(coordinator.toolkits[0].build))?;
        let baseline = upload.baseline.map(find).transpose()?;
        if baseline == Some(toolkit) {
            return Err(Refusal(StatusCode::BAD_REQUEST, "the baseline must be another toolkit".into()));
        }
        let (case, notes) = upload.into_case().map_err(Refusal::with(StatusCode::BAD_REQUEST))?;
        // In order of arrival, and not to be guessed.
        let milliseconds = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis());
        let id = format!("{milliseconds:011x}{}", token::random_name()?);
        let arguments = case.recipe.steps[0].clone();
        let summary = Summary { sender, submitted: store::now(), toolkit, arguments, notes, ending: None };
        let accepted = coordinator.accept(&id, &store::Upload { toolkit, baseline, case }, &summary, MAX_WAITING);
        if !accepted.map_err(Refusal::with(StatusCode::INSUFFICIENT_STORAGE))? {
            return Err(Refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("{MAX_WAITING} submissions are waiting already"),
            ));
        }
        Ok((StatusCode::ACCEPTED, Json(serde_json::json!({ "id": id, "notes": summary.notes }))))
    })
}

async fn status(State(service): Shared, Path(id): Path<String>) -> Answer<Json<SubmissionStatus>> {
    block_in_place(|| service.submission(&id)).map(Json)
}

async fn delete(State(service): Shared, Path(id): Path<String>) -> Answer<StatusCode> {
    match block_in_place(|| service.coordinator.delete_submission(&id))? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Refusal(StatusCode::NOT_FOUND, store::NO_SUCH_SUBMISSION.into())),
    }
}

async fn archive(State(service): Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    match block_in_place(|| service.submission(&id))? {
        SubmissionStatus::Done { report, .. } => api::archive(*report),
        _ => Err(Refusal(StatusCode::NOT_FOUND, "this submission has no report".into())),
    }
}
