use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, DONE};
use crate::report::LooseFiles;
use crate::syntax::Source;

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
            Some(folder) => write_pages(&folder)?,
            None => clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?,
        }
        Ok(DONE)
    }
}

fn write_pages(folder: &Path) -> Result<()> {
    let (mut pages, generated) = (LooseFiles::open(folder)?, tempfile::tempdir()?);
    clap_mangen::generate_to(Cli::command(), &generated)?;
    for page in std::fs::read_dir(&generated)? {
        let page = page?;
        let file = Source::new(page.file_name().to_string_lossy(), std::fs::read_to_string(page.path())?);
        pages.write(&file, Some(".TH ciccada"))?;
    }
    Ok(())
}
