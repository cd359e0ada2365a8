//! The secret that every request must carry, even on loopback: build servers have many users.
//!
//! It travels in a header and never in a cookie. Browsers send cookies to every port of a host, and
//! attach them to requests that other pages make; no other page can set this header.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use subtle::ConstantTimeEq;

use super::{Answer, Refusal, Shared};

/// In the state folder.
pub const TOKEN_FILE: &str = "token";
/// In a user's own state folder: the secret by which they list their submissions.
pub(super) const SENDER_FILE: &str = "sender";
pub(super) const LEAST_LENGTH: usize = 16;

pub(super) fn random_name() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Without the invisible characters that copying from a chat or a page adds.
pub(super) fn cleaned(token: &str) -> &str {
    token.trim_matches(|c: char| !c.is_ascii_graphic() && !c.is_alphanumeric())
}

pub(super) fn read(path: &Path) -> Result<String> {
    let token = cleaned(&crate::nvcc::read_text(path)?).to_owned();
    ensure!(
        token.len() >= LEAST_LENGTH,
        "the token in {} has fewer than {LEAST_LENGTH} characters; delete the file to get a new one",
        path.display()
    );
    Ok(token)
}

pub(super) fn read_or_create(state: &Path, name: &str) -> Result<String> {
    let path = state.join(name);
    if !path.exists() {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(state)?;
        let mut file = tempfile::NamedTempFile::new_in(state)?;
        writeln!(file, "{}", random_name()?)?;
        file.as_file().sync_all()?;
        // Another process may have been quicker.
        if let Err(error) = file.persist_noclobber(&path) {
            ensure!(path.exists(), "cannot write {}: {error}", path.display());
        }
    }
    read(&path)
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
