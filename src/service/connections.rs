//! Accepts connections, and keeps a client from holding one for ever. `axum::serve` sets no limits.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::resource::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// For the headers of a request, counted from the start of the connection or the end of the last answer.
const HEADER_TIME: Duration = Duration::from_secs(10);
/// A connection takes new requests for this long, and then has as long again to finish the last one.
const CONNECTION_TIME: Duration = Duration::from_secs(5 * 60);
const MAX_CONNECTIONS: u64 = 4096;

pub(super) async fn accept(mut listener: TcpListener, router: Router) -> Result<Infallible> {
    // The database and the compilers need file descriptors too. Further clients wait in the kernel's queue.
    let (open_files, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let slots = Arc::new(Semaphore::new((open_files / 2).min(MAX_CONNECTIONS) as usize));
    loop {
        let slot = slots.clone().acquire_owned().await?;
        let (stream, _) = Listener::accept(&mut listener).await;
        let router = router.clone();
        tokio::spawn(async move {
            answer(stream, router).await;
            drop(slot);
        });
    }
}

/// An error ends only this connection, and is the client's to report.
async fn answer(stream: TcpStream, router: Router) {
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIME)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    if timeout(CONNECTION_TIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(CONNECTION_TIME, connection).await;
    }
}
