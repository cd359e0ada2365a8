use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::minimize::print_result;
use super::options::StateOption;
use super::standing::print_standing;
use super::terminal::{end_progress, progress, say};
use super::{DONE, NEGATIVE};
use crate::nvcc::{Build, Tool, UserCommand, read_text};
use crate::process::Stop;
use crate::report::{Destination, Product};
use crate::service::{Client, DEFAULT_ADDRESS, Listed, SubmissionStatus, Upload};
use crate::toolkit::{self, BuildId};

const POLL: Duration = Duration::from_millis(300);
/// For a service that is restarting.
const PATIENCE: Duration = Duration::from_secs(120);

/// Have a service minimize a failing command, and download the report
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada submit --server build-server:7907 -- nvcc -c -arch=sm_80 crash.cu")]
#[command(group = clap::ArgGroup::new("action").required(true).args(["command", "log", "follow", "list", "cancel"]))]
pub struct Arguments {
    /// A build log, from which the command that failed is taken
    #[arg(value_name = "LOG")]
    log: Option<PathBuf>,
    /// The service; its token goes into CICCADA_TOKEN, unless it runs here on the same state folder
    #[arg(long, value_name = "URL", env = "CICCADA_SERVER", default_value = DEFAULT_ADDRESS)]
    server: String,
    /// Which of the service's releases or builds [default: its first]
    #[arg(long, value_name = "VERSION")]
    toolkit: Option<BuildId>,
    /// Another of its releases, to compare with: whether that accepts the code, and what the compile costs
    #[arg(long, value_name = "VERSION")]
    baseline: Option<BuildId>,
    /// The folder for the report
    #[arg(long, value_name = "DIR", default_value = "ciccada-report")]
    out: PathBuf,
    /// Print the submission's id and end, in place of waiting for its report
    #[arg(long, conflicts_with_all = ["follow", "list", "cancel"])]
    no_wait: bool,
    /// Follow an earlier submission instead of sending one
    #[arg(long, value_name = "ID")]
    follow: Option<String>,
    /// List the submissions that you sent from here
    #[arg(long)]
    list: bool,
    /// Stop a submission, and delete it and its result from the service
    #[arg(long, value_name = "ID")]
    cancel: Option<String>,
    #[command(flatten)]
    state: StateOption,
    /// The command that fails, as it stands in the build log. Ctrl-C cancels it
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let state = self.state.folder()?;
        let client = Client::new(&self.server, &state)?.with_sender(&state);
        if self.list {
            return print_list(client.submissions()?);
        }
        if let Some(id) = &self.cancel {
            return client.delete(id).map(|()| DONE);
        }
        if let Some(id) = &self.follow {
            return follow(&client, id, Destination::claim(&self.out, Product::Report, [])?, &Stop::default());
        }
        let here = std::env::current_dir()?;
        let command = match &self.log {
            Some(log) => {
                let starts = vec![here.clone(), here.join(log).with_file_name("")];
                Build::new(&read_text(log)?, starts, None).failed_command(None)?
            }
            None => UserCommand::parse(&self.command, &here)?,
        };
        let claim = || Destination::claim(&self.out, Product::Report, command.sources());
        let destination = (!self.no_wait).then(claim).transpose()?;
        let named = match &command.tool {
            Tool::Nvcc(program) if program.contains('/') => Some(command.cwd.join(program)),
            _ => None,
        };
        let nvcc = named.filter(|nvcc| nvcc.is_file()).or_else(toolkit::first_found);
        let mut upload = Upload::gather(&command, nvcc.as_deref())?;
        upload.toolkit = self.toolkit;
        upload.baseline = self.baseline;
        upload.notes.iter().for_each(|note| tracing::info!("{note}"));
        let interrupt = Stop::on_signals()?;
        let id = client.submit(&upload)?;
        let files = if upload.files.len() == 1 { "1 file".into() } else { format!("{} files", upload.files.len()) };
        tracing::info!(
            "sent {files}; `ciccada submit --follow {id}` picks it up again, as does {}",
            client.page_of(&id)
        );
        match destination {
            Some(destination) => follow(&client, &id, destination, &interrupt),
            None => {
                say!("{id}");
                Ok(DONE)
            }
        }
    }
}

fn print_list(submissions: Vec<Listed>) -> Result<ExitCode> {
    for Listed { submitted, toolkit, state, own } in submissions {
        let Some(own) = own else { continue };
        let time = humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + Duration::from_secs(submitted));
        let outcome = own.outcome.map(|outcome| format!(": {outcome}")).unwrap_or_default();
        say!("{}  {time}  CUDA {}  {state}{outcome}\n  {}", own.id, toolkit.version, own.command);
    }
    Ok(DONE)
}

/// `cancel` deletes a submission that is not finished.
fn follow(client: &Client, id: &str, mut destination: Destination, cancel: &Stop) -> Result<ExitCode> {
    let mut heard = Instant::now();
    loop {
        let status = client.submission(id)?;
        heard = if status.is_some() { Instant::now() } else { heard };
        match status {
            None => ensure!(
                heard.elapsed() < PATIENCE,
                "the service has stopped answering; try `ciccada submit --follow {id}` later"
            ),
            Some(SubmissionStatus::Waiting { lacks_worker: true, .. }) => {
                progress(|| "waiting for a worker with its toolkit".into())
            }
            Some(SubmissionStatus::Waiting { ahead, .. }) => {
                progress(|| format!("waiting, as number {} in the queue", ahead + 1))
            }
            Some(SubmissionStatus::Running { progress: state }) => {
                progress(|| if state.tests == 0 { "reproducing the failure".into() } else { state.to_string() })
            }
            Some(SubmissionStatus::NoReport { reason, advice }) => {
                end_progress();
                say!("There is no report: {}", [vec![reason], advice].concat().join("\n"));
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
        if cancel.is_requested() {
            end_progress();
            client.delete(id)?;
            bail!("the submission was cancelled");
        }
        std::thread::sleep(POLL);
    }
}
