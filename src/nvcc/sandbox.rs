//! Finds out what a confined compile must read, by asking nvcc and the host compiler.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::driver::TRIVIAL_KERNEL;
use super::{Arguments, Case, Driver, Plan};
use crate::process::{Confinement, Process, Runner, Workspace};
use crate::syntax::Source;
use crate::toolkit::Toolkit;
use crate::verdict::Verdict;

/// The parts of a toolkit. Its root may be a folder with much else in it, such as `/usr`.
const TOOLKIT_PARTS: [&str; 7] = ["bin", "lib", "lib64", "include", "nvvm", "targets", "cccl"];
/// Every host compiler searches it, but it holds a site's own files.
const SITE_HEADERS: &str = "/usr/local/include";
/// They add a user's own folders to those that the host compiler names. A confined one does not get them.
const SEARCH_VARIABLES: [&str; 4] = ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "COMPILER_PATH"];
const EMPTY_COMPILE: [&str; 6] = ["-c", "-x", "c++", "/dev/null", "-o", "empty.o"];

/// The confinement under which these toolkits work. Fails, saying why, unless a confined compile passes with each.
pub fn confinement(toolkits: &[Toolkit]) -> Result<Arc<Confinement>> {
    let (runner, workspace) = (Runner::default(), Workspace::new()?);
    let (mut paths, mut hosts) = (Vec::new(), Vec::new());
    for toolkit in toolkits {
        let arguments = Arguments::parse(["-dlink", "any.cu"]);
        let plan = Driver { toolkit, runner: &runner }.plan(&arguments, workspace.path(), &workspace)?;
        paths.extend(toolkit_paths(toolkit, &plan));
        hosts.extend(plan.host_compiler().map(|command| command[0].clone()));
    }
    let hosts = hosts.into_iter().unique().collect_vec();
    // A reduction also asks clang whether a case is valid.
    let clang = super::clang().map(|clang| clang.program.clone());
    for compiler in hosts.iter().chain(&clang) {
        paths.extend(host_paths(&runner, compiler, &workspace)?);
    }
    paths.retain(|path| path.is_absolute() && !path.starts_with(SITE_HEADERS));
    paths.extend(libraries(&runner, &paths, &workspace)?);
    let confinement = Arc::new(Confinement::new(paths)?);

    let runner = Runner { confinement: Some(confinement.clone()), ..runner };
    for toolkit in toolkits {
        let failed = || format!("CUDA {} fails on a one-line kernel when it is confined", toolkit.version);
        let case = Case::new(vec![Source::new("trivial.cu", TRIVIAL_KERNEL)], ["-cubin"]);
        let compiled = Driver { toolkit, runner: &runner }.compile(&case).with_context(failed)?;
        ensure!(compiled.verdict == Verdict::Pass, "{}:\n{}", failed(), compiled.output.trim());
    }
    for host in &hosts {
        let outcome = runner.run(&Process::new([host.as_str()].into_iter().chain(EMPTY_COMPILE), workspace.path()))?;
        ensure!(outcome.status == 0, "{host} fails on an empty file when it is confined:\n{}", outcome.output.trim());
    }
    Ok(confinement)
}

/// nvcc with its profile, which may be a link to anywhere, and the programs and folders of its plan.
fn toolkit_paths(toolkit: &Toolkit, plan: &Plan) -> Vec<PathBuf> {
    let named = |name: &str| plan.env.iter().rfind(|(own, _)| own == name).map(|(_, value)| PathBuf::from(value));
    let roots = [toolkit.root()].into_iter().chain(named("TOP"));
    let mut paths = roots.flat_map(|root| TOOLKIT_PARTS.map(|part| root.join(part))).collect_vec();
    paths.push(toolkit.nvcc.clone());
    paths.extend(named("_HERE_").into_iter().flat_map(|here| ["nvcc", "nvcc.profile"].map(|name| here.join(name))));
    paths.extend(["CICC_PATH", "NVVMIR_LIBRARY_DIR"].into_iter().filter_map(named));
    for step in &plan.steps {
        paths.push(step.argv[0].clone().into());
        let options = Arguments::parse(&step.argv[1..]).0.into_iter();
        let folders = options.filter(|option| ["-I", "-isystem", "-L"].contains(&option.name.as_str()));
        paths.extend(folders.map(|option| PathBuf::from(option.value)));
    }
    paths
}

fn host_paths(runner: &Runner, compiler: &str, workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let env = SEARCH_VARIABLES.map(|name| (name.to_owned(), "/nonexistent".to_owned())).to_vec();
    let argv = [compiler, "-v"].into_iter().chain(EMPTY_COMPILE);
    let outcome = runner.run(&Process { env, ..Process::new(argv, workspace.path()) })?;
    let named = paths_in_verbose_output(&outcome.output).into_iter().chain([compiler.to_owned()]);
    let locate = |name: String| if name.starts_with('/') { Some(name.into()) } else { which::which(name).ok() };
    Ok(named.filter_map(locate).filter(|path| path.exists()).collect())
}

/// gcc and clang indent each command that they run, and each folder that they search for headers.
fn paths_in_verbose_output(output: &str) -> Vec<String> {
    let (mut paths, mut in_search_list) = (Vec::new(), false);
    for line in output.lines() {
        if let Some(programs) = line.strip_prefix("COLLECT_GCC=").or(line.strip_prefix("COMPILER_PATH=")) {
            paths.extend(programs.split(':').map(String::from));
        } else if !line.starts_with(' ') {
            in_search_list = line.ends_with("search starts here:");
        } else if in_search_list {
            paths.push(line.trim().to_owned());
        } else {
            paths.extend(shlex::Shlex::new(line).next());
        }
    }
    paths
}

/// The shared libraries of the programs among `paths`.
fn libraries(runner: &Runner, paths: &[PathBuf], workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let programs = paths.iter().filter(|path| path.is_file() && !Confinement::is_system(path)).unique();
    let argv = ["ldd"].into_iter().chain(programs.filter_map(|path| path.to_str()));
    let listing = runner.run(&Process::new(argv, workspace.path()))?.output;
    let found = listing.lines().filter_map(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0));
    Ok(found.map(Path::new).filter(|path| path.is_absolute()).map(Path::to_owned).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_compiler_names_its_programs_and_headers() {
        let output = "COLLECT_GCC=/opt/gcc/bin/gcc\nTarget: x86_64\n \"/opt/my gcc/cc1plus\" -quiet -v\n\
            #include <...> search starts here:\n /opt/my gcc/include\nEnd of search list.\n as -v --64\n\
            COMPILER_PATH=/opt/a/:/opt/b/\nLIBRARY_PATH=/opt/lib/\n";
        let paths = ["/opt/gcc/bin/gcc", "/opt/my gcc/cc1plus", "/opt/my gcc/include", "as", "/opt/a/", "/opt/b/"];
        assert_eq!(super::paths_in_verbose_output(output), paths);
    }
}
