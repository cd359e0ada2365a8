use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::DONE;
use super::fuzz::{Campaign, CatalogueOption};
use super::options::{StateOption, lower_priority};
use crate::campaign::remote::{Broker, Connection, dispatch};
use crate::campaign::{Settings, Worker, run_workers};
use crate::process::Stop;
use crate::service::{DEFAULT_ADDRESS, TOKEN_FILE, announce_to, serve};

/// Run as a service: fuzz, take submissions, and show a dashboard
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada serve --config ciccada.toml")]
pub struct Arguments {
    /// A TOML file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address of the dashboard and the API
    #[arg(long, value_name = "IP:PORT", default_value = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// Jobs on this machine; with --nats it may be 0 [default: the file's, or the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<u16>,
    #[command(flatten)]
    state: StateOption,
    #[command(flatten)]
    catalogue: CatalogueOption,
    #[command(flatten)]
    nats: Connection,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let mut settings = self.config.as_deref().map_or_else(|| Ok(Settings::default()), Settings::read)?;
        settings.catalogue &= !self.catalogue.no_catalogue;
        settings.jobs = self.jobs.map_or(settings.jobs, usize::from);
        anyhow::ensure!(
            settings.jobs > 0 || self.nats.nats.is_some(),
            "with no jobs and no --nats, nothing would do the work"
        );
        lower_priority(settings.niceness);
        let Campaign { coordinator, worker, .. } = &Campaign::start(settings, &self.state)?;
        if worker.slots > 0 {
            try_confinement(worker);
        }
        let stop = Stop::on_signals()?;
        tokio::runtime::Runtime::new()?.block_on(async {
            let listener = tokio::net::TcpListener::bind(self.listen)
                .await
                .with_context(|| format!("cannot listen on {}", self.listen))?;
            let broker = if self.nats.nats.is_some() { Some(Broker::connect(&self.nats).await?) } else { None };
            if let Some(url) = coordinator.settings.webhook.clone() {
                let own = format!("http://{}", listener.local_addr()?);
                let dashboard = coordinator.settings.dashboard_url.clone().unwrap_or(own);
                tokio::spawn(announce_to(url, dashboard, coordinator.announcements.subscribe()));
            }
            tracing::info!(
                "listening on http://{}; the token is in {}",
                listener.local_addr()?,
                coordinator.store.folder.join(TOKEN_FILE).display()
            );
            let remote = async {
                match broker {
                    Some(broker) => dispatch(broker, coordinator.clone(), worker.grammar.fingerprint).await,
                    None => std::future::pending().await,
                }
            };
            let outward = async {
                let ended = tokio::select! {
                    ended = serve(listener, coordinator.clone(), stop.clone()) => ended,
                    ended = remote => ended,
                };
                stop.request();
                ended
            };
            let local = async {
                run_workers(coordinator.clone(), worker.clone(), stop.clone(), stop.clone())
                    .await
                    .inspect_err(|_| stop.request())
            };
            // In this order, the first request finds the local worker listed.
            let (worked, served) = tokio::join!(local, outward);
            served.and(worked).and(coordinator.save())
        })?;
        Ok(DONE)
    }
}

/// A worker for which this fails leaves submissions to others.
pub(super) fn try_confinement(worker: &Worker) {
    if let Err(reason) = worker.confinement() {
        tracing::warn!("this machine takes no submissions, since it cannot confine their compilers: {reason}");
    }
}
