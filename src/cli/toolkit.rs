use std::process::ExitCode;

use anyhow::{Context, Result};

use super::DONE;
use super::terminal::say;
use crate::toolkit::{self, BuildId};

/// Install, list or locate CUDA toolkits
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ciccada toolkit install 13.0\n  ciccada toolkit path 13.0")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install a release (13.5), a patch release (13.5.0) or a build (13.5.37) into the user's cache: 13.x with pip, 12.x with micromamba, mamba or conda
    #[command(after_help = "Example:\n  ciccada toolkit install 12.9")]
    Install { version: BuildId },
    /// List the toolkits found: version, build and path
    #[command(after_help = "Example:\n  ciccada toolkit list")]
    List,
    /// Print the path of the nvcc of a release, a patch release or a build
    #[command(after_help = "Example:\n  NVCC=$(ciccada toolkit path 13.5) ./repro.sh")]
    Path { version: BuildId },
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        match self.action {
            Action::Install { version } => say!("{}", toolkit::install(version)?.nvcc.display()),
            Action::List => {
                for toolkit in toolkit::installed() {
                    say!("{:5} {:15} {}", toolkit.version, toolkit.build, toolkit.nvcc.display());
                }
            }
            Action::Path { version } => {
                let toolkit = toolkit::find_installed(version).with_context(|| {
                    format!("CUDA {version} is not installed; run `ciccada toolkit install {version}`")
                })?;
                say!("{}", toolkit.nvcc.display());
            }
        }
        Ok(DONE)
    }
}
