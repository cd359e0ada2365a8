//! The HTTP API, the dashboard, and the guards on what strangers submit.

mod api;
mod client;
mod connections;
mod http;
mod pages;
mod submissions;
mod token;
mod upload;
mod webhook;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

pub use client::Client;
pub use submissions::{Listed, SubmissionStatus};
pub use token::TOKEN_FILE;
pub use upload::Upload;
pub use webhook::announce_to;

use crate::campaign::Coordinator;
use crate::process::Stop;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7907";

struct Service {
    coordinator: Arc<Coordinator>,
    token: String,
}

type Shared = State<Arc<Service>>;

/// Answers requests until stopped.
pub async fn serve(listener: TcpListener, coordinator: Arc<Coordinator>, stop: Stop) -> Result<()> {
    let token = token::read_or_create(&coordinator.store.folder, TOKEN_FILE)?;
    let service = Arc::new(Service { token, coordinator: coordinator.clone() });
    let guarded = api::routes()
        .merge(submissions::routes())
        .merge(pages::routes())
        .route_layer(from_fn_with_state(service.clone(), token::require));
    let open = pages::shell().route("/health", get(api::health));
    let router: Router = guarded.merge(open).layer(from_fn(add_protective_headers)).with_state(service);
    // Requests under way are dropped: whatever was acknowledged is on disk.
    tokio::select! {
        Err(error) = connections::accept(listener, router) => Err(error),
        Err(error) = keep_saving(coordinator) => Err(error),
        () = stop.requested() => Ok(()),
    }
}

async fn keep_saving(coordinator: Arc<Coordinator>) -> Result<Infallible> {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let coordinator = coordinator.clone();
        tokio::task::spawn_blocking(move || coordinator.save_if_due()).await??;
    }
}

async fn add_protective_headers(request: Request, next: Next) -> Response {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// An error, answered as plain text.
struct Refusal(StatusCode, String);

type Answer<T> = Result<T, Refusal>;

impl Refusal {
    fn with(status: StatusCode) -> impl Fn(anyhow::Error) -> Self {
        move |error| Self(status, format!("{error:#}"))
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::with(StatusCode::INTERNAL_SERVER_ERROR)(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
