//! Tells another system of each new finding.

use std::time::Duration;

use serde_json::json;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::store::Finding;

const ATTEMPTS: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(10);

/// Posts the finding's fields, never its source. A webhook that is down loses only its own messages.
pub async fn announce_to(url: String, mut findings: Receiver<Finding>) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().timeout_global(Some(PATIENCE)).max_redirects(0).build().into();
    loop {
        let finding = match findings.recv().await {
            Ok(finding) => finding,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        // Chat services show `text`, and read markup in it, so it holds nothing that a compiler printed.
        let body = json!({ "text": format!("ciccada: new {} in {} of CUDA {}: {}", finding.kind, finding.stage, finding.toolkit, finding.id), "finding": finding });
        for attempt in 1..=ATTEMPTS {
            let (request, body) = (agent.post(&url), body.clone());
            match tokio::task::spawn_blocking(move || request.send_json(body)).await {
                Ok(Err(error)) if attempt == ATTEMPTS => {
                    tracing::warn!("the webhook did not take finding {}: {error}", finding.id)
                }
                Ok(Err(_)) => tokio::time::sleep(Duration::from_secs(attempt.into())).await,
                _ => break,
            }
        }
    }
}
