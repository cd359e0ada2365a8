//! Tells another system of each new bug.

use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::campaign::Announcement;

const ATTEMPTS: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(10);

/// `dashboard` is the address that links start with. A webhook that is down loses only its own messages.
pub async fn announce_to(url: String, dashboard: String, mut announcements: Receiver<Announcement>) {
    let agent = super::http::agent(&url, PATIENCE);
    loop {
        let announcement = match announcements.recv().await {
            Ok(announcement) => announcement,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        let (body, finding) = (message(&announcement, &dashboard), &announcement.finding);
        for attempt in 1..=ATTEMPTS {
            let (request, body) = (agent.post(&url), body.clone());
            match tokio::task::spawn_blocking(move || {
                request.config().http_status_as_error(true).build().send_json(body)
            })
            .await
            {
                Ok(Err(error)) if attempt == ATTEMPTS => {
                    tracing::warn!("the webhook did not take finding {}: {error}", finding.id)
                }
                Ok(Err(_)) => tokio::time::sleep(Duration::from_secs(attempt.into())).await,
                _ => break,
            }
        }
    }
}

fn message(Announcement { finding, case }: &Announcement, dashboard: &str) -> Value {
    let link = format!("{}/#findings/{}", dashboard.trim_end_matches('/'), finding.id);
    // Chat services show `text`, and read markup in it, so it holds nothing that a compiler printed or was given.
    let text = format!(
        "ciccada: new {} in {} of CUDA {}: {} {link}",
        finding.kind, finding.stage, finding.toolkit, finding.id
    );
    let case = case.as_ref().map(|case| {
        let commands = case.recipe.steps.iter().map(|step| step.words()).collect_vec();
        json!({ "sources": case.sources, "args": commands })
    });
    json!({ "text": text, "finding": finding, "link": link, "case": case })
}
