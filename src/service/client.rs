//! The API from the other end.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use ureq::http::{Response, StatusCode};

use super::submissions::SENDER_HEADER;
use super::upload::MAX_UPLOAD_BYTES;
use super::{Listed, SubmissionStatus, Upload, http, token};
use crate::store::{Filter, Finding};

pub struct Client {
    agent: ureq::Agent,
    server: String,
    authorization: String,
    sender: Option<String>,
}

impl Client {
    /// Takes the token from `CICCADA_TOKEN`, or else from the state folder of a service on this machine.
    pub fn new(server: &str, state: &Path) -> Result<Self> {
        let server = format!("{}{}", if server.contains("://") { "" } else { "http://" }, server.trim_end_matches('/'));
        let address: ureq::http::Uri = server.parse().with_context(|| format!("`{server}` is not a URL"))?;
        let is_local = http::is_loopback(&address);
        let token = match std::env::var("CICCADA_TOKEN") {
            Ok(token) => token::cleaned(&token).to_owned(),
            Err(_) if is_local => {
                token::read(&state.join(token::TOKEN_FILE)).context("no token: set CICCADA_TOKEN to the service's")?
            }
            Err(_) => bail!("no token: set CICCADA_TOKEN to that of the service at {server}"),
        };
        let agent = http::agent(&server, Duration::from_secs(300));
        Ok(Self { agent, server, authorization: format!("Bearer {token}"), sender: None })
    }

    /// With the secret in the user's state folder, by which the service lists their submissions.
    pub fn with_sender(self, state: &Path) -> Self {
        let sender = token::read_or_create(state, token::SENDER_FILE);
        let sender =
            sender.inspect_err(|error| tracing::warn!("`submit --list` will not show your submissions: {error:#}"));
        Self { sender: sender.ok(), ..self }
    }

    /// The address of a submission on the dashboard.
    pub fn page_of(&self, id: &str) -> String {
        format!("{}/#submissions/{id}", self.server)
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
        let request = self.signed(self.agent.post(self.url("submissions")));
        let accepted: serde_json::Value = self.read(request.content_type("application/json").send(body))?;
        Ok(accepted["id"].as_str().context("the service gave no id")?.to_owned())
    }

    pub fn submissions(&self) -> Result<Vec<Listed>> {
        self.read(self.get("submissions").call())
    }

    /// `None` while the service cannot be reached, as during a restart.
    pub fn submission(&self, id: &str) -> Result<Option<SubmissionStatus>> {
        match self.get(&format!("submissions/{id}")).call() {
            // A proxy answers for a service that is down.
            Ok(response) if (502..=504).contains(&response.status().as_u16()) => Ok(None),
            response => match self.read(response) {
                Err(error) if error.downcast_ref().is_some_and(|error| !is_about_certificate(error)) => Ok(None),
                status => status.map(Some),
            },
        }
    }

    pub fn delete(&self, id: &str) -> Result<()> {
        self.text(self.signed(self.agent.delete(self.url(&format!("submissions/{id}")))).call()).map(drop)
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/{path}", self.server)
    }

    fn signed<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        let request = request.header("Authorization", &self.authorization);
        self.sender.iter().fold(request, |request, sender| request.header(SENDER_HEADER, sender))
    }

    fn get(&self, path: &str) -> ureq::RequestBuilder<ureq::typestate::WithoutBody> {
        self.signed(self.agent.get(self.url(path)))
    }

    fn text(&self, response: Result<Response<ureq::Body>, ureq::Error>) -> Result<String> {
        let is_untrusted = response.as_ref().is_err_and(|error| error.to_string().contains("UnknownIssuer"));
        let hint = if is_untrusted { " (SSL_CERT_FILE can name the authority of its certificate)" } else { "" };
        let mut response = response.with_context(|| format!("cannot reach the service at {}{hint}", self.server))?;
        let text = response.body_mut().with_config().limit(1 << 30).read_to_string()?;
        match response.status() {
            status if status.is_success() => Ok(text),
            StatusCode::UNAUTHORIZED => {
                bail!("the token is not that of the service at {}; check CICCADA_TOKEN", self.server)
            }
            // The service's own refusals are plain text.
            status if response.body().mime_type() != Some("text/plain") => bail!("{} answers {status}", self.server),
            _ => bail!("the service refuses: {text}"),
        }
    }

    fn read<T: DeserializeOwned>(&self, response: Result<Response<ureq::Body>, ureq::Error>) -> Result<T> {
        serde_json::from_str(&self.text(response)?)
            .with_context(|| format!("{} does not answer like ciccada", self.server))
    }
}

/// Waiting does not mend a certificate.
fn is_about_certificate(error: &ureq::Error) -> bool {
    error.to_string().contains("certificate")
}
