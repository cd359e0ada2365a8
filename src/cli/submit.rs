use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::minimize::print_result;
use super::options::StateOption;
use super::standing::print_standing;
use super::terminal::{end_progress, progress, say};
use super::{DONE, NEGATIVE};
use crate::nvcc::UserCommand;
use crate::report::{Destination, Product};
use crate::service::{Client, DEFAULT_ADDRESS, SubmissionStatus, Upload};
use crate::toolkit::BuildId;

const POLL: Duration = Duration::from_millis(300);
/// For a service that is restarting.
const PATIENCE: Duration = Duration::from_secs(120);

/// Have a service minimize a failing command, and download the report
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada submit --server build-server:7907 -- nvcc -c -arch=sm_80 crash.cu")]
pub struct Arguments {
    /// The service; its token goes into CICCADA_TOKEN, unless it runs here on the same state folder
    #[arg(long, value_name = "URL", env = "CICCADA_SERVER", default_value = DEFAULT_ADDRESS)]
    server: String,
    /// Which of the service's releases or builds [default: its first]
    #[arg(long, value_name = "VERSION")]
    toolkit: Option<BuildId>,
    /// The folder for the report
    #[arg(long, value_name = "DIR", default_value = "ciccada-report")]
    out: PathBuf,
    /// Follow an earlier submission instead of sending one
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    follow: Option<String>,
    #[command(flatten)]
    state: StateOption,
    /// The command that fails, as it stands in the build log
    #[arg(last = true, value_name = "COMMAND", required_unless_present = "follow")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let client = Client::new(&self.server, &self.state.folder()?)?;
        let cwd = std::env::current_dir()?;
        let command = self.follow.is_none().then(|| UserCommand::parse(&self.command, &cwd)).transpose()?;
        let mut destination =
            Destination::claim(&self.out, Product::Report, command.iter().flat_map(UserCommand::sources))?;
        let id = match command {
            None => self.follow.unwrap_or_default(),
            Some(command) => {
                let upload = Upload::gather(&command, self.toolkit)?;
                let id = client.submit(&upload)?;
                tracing::info!("sent {} files; `ciccada submit --follow {id}` picks it up again", upload.files.len());
                id
            }
        };
        let mut heard = Instant::now();
        loop {
            let status = client.submission(&id)?;
            heard = if status.is_some() { Instant::now() } else { heard };
            match status {
                None => ensure!(
                    heard.elapsed() < PATIENCE,
                    "the service has stopped answering; try `ciccada submit --follow {id}` later"
                ),
                Some(SubmissionStatus::Waiting { ahead }) => progress(|| format!("waiting behind {ahead} others")),
                Some(SubmissionStatus::Running { progress: state }) => progress(|| state.to_string()),
                Some(SubmissionStatus::NoReport { reason }) => {
                    end_progress();
                    say!("There is no report: {reason}");
                    return Ok(NEGATIVE);
                }
                Some(SubmissionStatus::Done { report, known }) => {
                    end_progress();
                    destination.begin(xxhash_rust::xxh3::xxh3_64(id.as_bytes()))?;
                    let folder = destination.finish(&report)?;
                    print_result(&report.analysis, &folder)?;
                    print_standing(&known, &report.analysis)?;
                    if !report.analysis.is_minimized {
                        say!("the service's time ran out; `ciccada minimize` has no such limit");
                    }
                    return Ok(DONE);
                }
            }
            std::thread::sleep(POLL);
        }
    }
}
