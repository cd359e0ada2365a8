//! The API from the other end.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use ureq::http::Response;

use super::admission::MAX_UPLOAD_BYTES;
use super::{SubmissionStatus, Upload, token};
use crate::store::{Filter, Finding};

pub struct Client {
    agent: ureq::Agent,
    server: String,
    authorization: String,
}

impl Client {
    /// Takes the token from `CICCADA_TOKEN`, or else from the state folder of a service on this machine.
    pub fn new(server: &str, state: &Path) -> Result<Self> {
        let server = format!("{}{}", if server.contains("://") { "" } else { "http://" }, server.trim_end_matches('/'));
        let address: ureq::http::Uri = server.parse().with_context(|| format!("`{server}` is not a URL"))?;
        let is_local = matches!(address.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let token = match std::env::var("CICCADA_TOKEN") {
            Ok(token) => token.trim().to_owned(),
            Err(_) if is_local => token::read(state).context("no token: set CICCADA_TOKEN to the service's")?,
            Err(_) => anyhow::bail!("no token: set CICCADA_TOKEN to that of the service at {server}"),
        };
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(Duration::from_secs(300)));
        if is_local {
            config = config.proxy(None);
        }
        Ok(Self { agent: config.build().into(), server, authorization: format!("Bearer {token}") })
    }

    pub fn findings(&self, filter: &Filter) -> Result<Vec<Finding>> {
        let fields: std::collections::BTreeMap<String, Option<String>> =
            serde_json::from_value(serde_json::to_value(filter)?)?;
        self.read(
            self.get("findings")
                .query_pairs(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
                .call(),
        )
    }

    /// Returns the submission's id.
    pub fn submit(&self, upload: &Upload) -> Result<String> {
        let body = serde_json::to_vec(upload)?;
        ensure!(
            body.len() <= MAX_UPLOAD_BYTES,
            "the files come to more than the {} MiB that a service takes",
            MAX_UPLOAD_BYTES >> 20
        );
        let request =
            self.agent.post(format!("{}/api/submissions", self.server)).header("Authorization", &self.authorization);
        let accepted: serde_json::Value = self.read(request.content_type("application/json").send(body))?;
        Ok(accepted["id"].as_str().context("the service gave no id")?.to_owned())
    }

    /// `None` while the service cannot be reached, as during a restart.
    pub fn submission(&self, id: &str) -> Result<Option<SubmissionStatus>> {
        match self.read(self.get(&format!("submissions/{id}")).call()) {
            Err(error) if error.is::<ureq::Error>() => Ok(None),
            status => status.map(Some),
        }
    }

    fn get(&self, path: &str) -> ureq::RequestBuilder<ureq::typestate::WithoutBody> {
        self.agent.get(format!("{}/api/{path}", self.server)).header("Authorization", &self.authorization)
    }

    fn read<T: DeserializeOwned>(&self, response: Result<Response<ureq::Body>, ureq::Error>) -> Result<T> {
        let mut response = response.with_context(|| format!("cannot reach the service at {}", self.server))?;
        let text = response.body_mut().with_config().limit(1 << 30).read_to_string()?;
        ensure!(response.status().is_success(), "the service refuses: {text}");
        serde_json::from_str(&text).with_context(|| format!("{} does not answer like ciccada", self.server))
    }
}
