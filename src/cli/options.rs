//! Options that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use itertools::Itertools;

use crate::execute::gpu::{Device, Gpu};
use crate::nvcc::{Arguments, Driver, Tool, UserCommand, ptxas_build};
use crate::process::Runner;
use crate::store::{Access, Filter, Finding, Query, State, Store};
use crate::toolkit::{self, BuildId, Toolkit};
use crate::verdict::{Kind, Stage};

#[derive(Args)]
pub struct StateOption {
    /// The folder of the database and the reports [default: $XDG_STATE_HOME/ciccada]
    #[arg(long, value_name = "DIR", env = "CICCADA_STATE")]
    state: Option<PathBuf>,
}

impl StateOption {
    pub fn folder(&self) -> Result<PathBuf> {
        let default = || Some(dirs::state_dir()?.join("ciccada"));
        self.state.clone().or_else(default).context("there is no default state folder: set HOME, or give --state")
    }

    /// For commands that only make sense after a campaign.
    pub fn existing(&self) -> Result<Access> {
        let folder = self.folder()?;
        ensure!(
            Store::exists(&folder),
            "no campaign has run in {}; start one with `ciccada fuzz`, or give --state",
            folder.display()
        );
        self.access()
    }

    /// Makes the state if need be.
    pub fn access(&self) -> Result<Access> {
        Access::new(&self.folder()?, crate::report::write_in_state)
    }

    /// A state that is not there yet has none, and is not made.
    pub fn findings(&self, filter: Filter) -> Result<Vec<Finding>> {
        if Store::exists(&self.folder()?) { self.existing()?.ask(Query::Findings(filter)) } else { Ok(Vec::new()) }
    }
}

#[derive(Args)]
pub struct FilterOptions {
    /// Only findings of this stage: cudafe++, cicc, ptxas, tileiras, nvlink, fatbinary, nvcc, nvrtc, host or program
    #[arg(long)]
    stage: Option<Stage>,
    /// Only of this kind: signal, internal-error, hang, out-of-memory, bad-output or wrong-code
    #[arg(long)]
    kind: Option<Kind>,
    /// Only in this state: new, known, reported, duplicate, ignored or fixed [default: all but duplicate]
    #[arg(long)]
    status: Option<State>,
    /// Only those found with this release, or seen in this patch release or build
    #[arg(long, value_name = "VERSION")]
    toolkit: Option<BuildId>,
}

impl FilterOptions {
    pub fn filter(&self) -> Filter {
        Filter { stage: self.stage, kind: self.kind, state: self.status, toolkit: self.toolkit, ..Filter::default() }
    }
}

#[derive(Args)]
pub struct JobsOption {
    /// Compilers to run at once [default: the number of cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub jobs: Option<u16>,
}

impl JobsOption {
    pub fn count(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }
}

/// The toolkit that a user's command means. `given` stands for a bare name, and for a path that is not on this machine.
pub fn toolkit_of(command: &UserCommand, given: Option<&str>) -> Result<Toolkit> {
    let path = match &command.tool {
        Tool::Nvcc(program) | Tool::Ptxas(program) if program.contains('/') => command.cwd.join(program),
        _ => return toolkit::find(given),
    };
    if !path.exists() {
        ensure!(
            given.is_some(),
            "cannot run {}: it is not on this machine; name a toolkit with --toolkit",
            path.display()
        );
        return toolkit::find(given);
    }
    let beside = path.with_file_name("nvcc");
    match command.tool {
        Tool::Nvcc(_) => Toolkit::at(&path),
        _ if given.is_some() => toolkit::find(given),
        _ if beside.exists() && path.ends_with("ptxas") => Toolkit::at(&beside),
        // Triton ships a ptxas without the rest of its toolkit.
        _ => {
            let build = ptxas_build(&path)?;
            toolkit::find(Some(&build.to_string()))
                .with_context(|| format!("{} is of CUDA {build}; --toolkit names another to try", path.display()))
        }
    }
}

/// Those named, or the one found; each is known to compile.
pub fn healthy_toolkits(named: &[String], flags: &[String]) -> Result<Vec<Toolkit>> {
    let found: Vec<Toolkit> = if named.is_empty() {
        vec![toolkit::find(None)?]
    } else {
        named.iter().map(|name| toolkit::find(Some(name))).try_collect()?
    };
    let toolkits = found.into_iter().unique_by(|toolkit| toolkit.build).collect_vec();
    for toolkit in &toolkits {
        Driver { toolkit, runner: &Runner::default() }.check_health(&Arguments::parse(flags))?;
    }
    Ok(toolkits)
}

pub fn local_gpu() -> Result<Arc<dyn Device>> {
    // This path still works after the binary has been replaced by a newer one.
    Ok(Arc::new(Gpu::open(Path::new("/proc/self/exe"))?))
}

/// For this process and all that it starts. It must come before any thread does.
pub fn lower_priority(niceness: i32) {
    // SAFETY: a plain system call. It fails only if the priority is lower already.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness.clamp(0, 19)) };
}
