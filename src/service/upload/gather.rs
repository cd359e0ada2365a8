//! Gathers a user's sources and own headers for a service that has nothing but the toolkit.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Upload;
use super::portable::{self, normalized};
use crate::nvcc::{Argument, Arguments, UserCommand, read_text};
use crate::process::{Process, Runner, Workspace};
use crate::syntax::Source;

impl Upload {
    /// `nvcc` is this machine's, if it has one. Without it, a header that only a macro names is missed.
    pub fn gather(command: &UserCommand, nvcc: Option<&Path>) -> Result<Self> {
        let [step] = &command.steps[..] else { anyhow::bail!("a submission is one call of nvcc") };
        ensure!(command.run.is_none(), "a service runs no programs; use `ciccada minimize --run` here");
        let cwd = command.cwd.canonicalize()?;
        let searched = step.0.iter().filter(|argument| ["-I", "-isystem"].contains(&argument.name.as_str()));
        let folders = searched.flat_map(|argument| argument.value.split(',')).map(|folder| cwd.join(folder));
        let folders = folders.filter(|folder| folder.is_dir() && is_own(folder)).collect_vec();
        let find = |name: &str, beside: &Path| {
            let searched = [beside].into_iter().chain(folders.iter().map(PathBuf::as_path));
            searched.map(|folder| folder.join(name)).find(|path| path.is_file())
        };

        // The preprocessor knows which files are read here. The service's toolkit may take other branches.
        let roots = step.0.iter().filter(|argument| argument.is_source() || argument.name == "-include");
        let mut pending = roots.filter_map(|argument| find(&argument.value, &cwd)).collect_vec();
        pending.extend(nvcc.map(|nvcc| dependencies(nvcc, step, &cwd)).transpose()?.into_iter().flatten());
        // A link keeps its own name, since that is what the sources say.
        let mut files = BTreeMap::new();
        while let Some(path) = pending.pop() {
            if let Entry::Vacant(entry) = files.entry(normalized(&path)) {
                let text = entry.insert(read_text(&path)?);
                pending.extend(included_names(text).filter_map(|name| find(name, path.parent()?)));
            }
        }

        let used = folders
            .iter()
            .map(|folder| normalized(folder))
            .filter(|folder| files.keys().any(|file| file.starts_with(folder)));
        let places: BTreeSet<PathBuf> =
            files.keys().filter_map(|file| Some(file.parent()?.to_owned())).chain(used).collect();
        let base = places
            .first()
            .and_then(|first| first.ancestors().find(|above| places.iter().all(|place| place.starts_with(above))))
            .context("the command names no source")?;
        let relative = |path: &Path| path.strip_prefix(base).unwrap_or(path).to_string_lossy().into_owned();
        let place = |name: &str| {
            let path = normalized(&find(name, &cwd).unwrap_or_else(|| cwd.join(name)));
            let is_sent = files.contains_key(&path) || places.contains(&path);
            is_sent.then(|| if path == base { ".".into() } else { relative(&path) })
        };
        let sources = files.iter().map(|(path, text)| Source::new(relative(path), text)).collect();
        Ok(portable::upload(sources, step, place))
    }
}

/// The service has the system's headers and its toolkit's.
fn is_own(path: &Path) -> bool {
    let path = normalized(path);
    !path.starts_with("/usr/include") && !path.ancestors().any(|above| above.join("cuda_runtime.h").exists())
}

/// None where nvcc cannot preprocess the sources; the service then says why.
fn dependencies(nvcc: &Path, step: &Arguments, cwd: &Path) -> Result<Vec<PathBuf>> {
    let (workspace, mut found) = (Workspace::new()?, Vec::new());
    // `-MM` leaves out the system's headers, and would count a library that is named with -isystem among them.
    let as_own = |argument: Argument| {
        if argument.name == "-isystem" { Argument::option("-I", &argument.value) } else { argument }
    };
    let options = step.without(|argument| argument.is_input() || argument.is_mode() || argument.name == "-o");
    let options = Arguments(options.0.into_iter().map(as_own).collect());
    for source in step.sources() {
        let argv = [nvcc.to_string_lossy().into_owned()].into_iter().chain(options.with(["-MM", "-w", source]).words());
        let outcome =
            Runner::default().run(&Process { cwd: cwd.to_owned(), ..Process::new(argv, workspace.path()) })?;
        // After the line of the target, nvcc writes one indented path to a line.
        let paths = outcome.output.lines().filter_map(|line| line.strip_prefix("    "));
        let paths = paths.map(|line| cwd.join(line.trim_end_matches(" \\").replace("\\ ", " ")));
        found.extend(paths.filter(|path| outcome.status == 0 && path.is_file() && is_own(path)));
    }
    Ok(found)
}

fn included_names(text: &str) -> impl Iterator<Item = &str> {
    let operands =
        text.lines().filter_map(|line| line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include"));
    operands
        .filter_map(|operand| operand.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next())
        .filter(|name| !name.starts_with('/'))
}
