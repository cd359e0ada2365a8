//! The secret that every request must carry, even on loopback: build servers have many users.
//!
//! It travels in a header and never in a cookie. Browsers send cookies to every port of a host, and
//! attach them to requests that other pages make; no other page can set this header.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use subtle::ConstantTimeEq;

use super::{Answer, Refusal, Shared};

/// In the state folder.
pub const TOKEN_FILE: &str = "token";
const LEAST_LENGTH: usize = 16;

pub(super) fn random_name() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

pub(super) fn read(state: &Path) -> Result<String> {
    let path = state.join(TOKEN_FILE);
    let token = crate::nvcc::read_text(&path)?.trim().to_owned();
    ensure!(
        token.len() >= LEAST_LENGTH,
        "the token in {} has fewer than {LEAST_LENGTH} characters; delete the file to get a new one",
        path.display()
    );
    Ok(token)
}

pub(super) fn read_or_create(state: &Path) -> Result<String> {
    if !state.join(TOKEN_FILE).exists() {
        let mut file = tempfile::NamedTempFile::new_in(state)?;
        writeln!(file, "{}", random_name()?)?;
        file.as_file().sync_all()?;
        file.persist(state.join(TOKEN_FILE)).context("cannot write the token")?;
    }
    read(state)
}

pub(super) async fn require(State(service): Shared, request: Request, next: Next) -> Answer<Response> {
    let given =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if !given.is_some_and(|given| given.ct_eq(service.token.as_bytes()).into()) {
        return Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`".into(),
        ));
    }
    Ok(next.run(request).await)
}
