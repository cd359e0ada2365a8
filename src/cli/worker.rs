use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::DONE;
use super::options::{JobsOption, healthy_toolkits, local_gpu, lower_priority};
use crate::campaign::remote::{Broker, Connection, RemoteGpu, lend_gpu, work};
use crate::campaign::{Settings, Worker};
use crate::execute::gpu::Device;
use crate::generate::Grammar;
use crate::process::Stop;

/// Do the jobs of a service on another machine, through NATS
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada worker --nats nats://build-server:4222", mut_arg("nats", |nats| nats.required(true)))]
pub struct Arguments {
    #[command(flatten)]
    nats: Connection,
    /// A version, or the path of an nvcc; may be repeated [default: the one found]
    #[arg(long, value_name = "T")]
    toolkit: Vec<String>,
    #[command(flatten)]
    jobs: JobsOption,
    /// How far it gives way to other processes, from 0 to 19
    #[arg(long, value_name = "N", default_value_t = Settings::default().niceness, value_parser = clap::value_parser!(i32).range(0..=19))]
    niceness: i32,
    /// The folders of .rules files that the service has
    #[arg(long, value_name = "DIR")]
    grammar: Vec<PathBuf>,
    /// Compile nothing, and only run other workers' cubins on this machine's GPU
    #[arg(long, conflicts_with_all = ["toolkit", "jobs", "grammar"])]
    gpu_only: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        lower_priority(self.niceness);
        let runtime = tokio::runtime::Runtime::new()?;
        let (broker, own_gpu) = (runtime.block_on(Broker::connect(&self.nats))?, local_gpu());
        if self.gpu_only {
            let device = own_gpu.context("--gpu-only needs a GPU")?;
            tracing::info!("lending the GPU ({})", device.arch());
            return runtime.block_on(lend_gpu(broker, device, Stop::on_signals()?)).map(|()| DONE);
        }
        let (grammar, toolkits, stop) =
            (Arc::new(Grammar::load(&self.grammar)?), healthy_toolkits(&self.toolkit, &[])?, Stop::on_signals()?);
        if let Ok(device) = &own_gpu {
            runtime.spawn(lend_gpu(broker.clone(), device.clone(), stop.clone()));
        }
        let device = own_gpu
            .ok()
            .or_else(|| runtime.block_on(RemoteGpu::find(&broker)).map(|lent| Arc::new(lent) as Arc<dyn Device>));
        let worker = Worker::new(grammar, &toolkits, device, self.jobs.count());
        super::serve::try_confinement(&worker);
        let name = format!("{}-{}", nix::sys::utsname::uname()?.nodename().to_string_lossy(), std::process::id());
        let (status, fingerprint) = (worker.status(name), worker.grammar.fingerprint);
        runtime.block_on(work(broker, Arc::new(worker), status, fingerprint, stop))?;
        Ok(DONE)
    }
}
