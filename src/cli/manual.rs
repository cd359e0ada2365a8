use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, DONE};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada completions bash > ~/.local/share/bash-completion/completions/ciccada")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ciccada", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(DONE)
    }
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ciccada man --out ~/.local/share/man/man1")]
pub struct Man {
    /// A folder for the pages
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<ExitCode> {
        match self.out {
            Some(folder) => {
                let written =
                    std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
                written.with_context(|| format!("cannot write into {}", folder.display()))?;
            }
            None => clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?,
        }
        Ok(DONE)
    }
}
