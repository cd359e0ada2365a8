//! Finds the folder that a command was written for, by the files that it names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use walkdir::WalkDir;

use super::Arguments;
use super::call::Call;

const SEARCH_DEPTH: usize = 3;
const MOST_ENTRIES_SEARCHED: usize = 20_000;

/// The paths of a command, from the folder that it starts in.
#[derive(Default)]
pub struct NamedPaths {
    /// Inputs and options files.
    required: Vec<PathBuf>,
    /// A compiler passes over an include folder that is missing, so these only tell folders apart.
    includes: Vec<PathBuf>,
}

impl NamedPaths {
    pub fn of(calls: &[Call]) -> Self {
        let (mut paths, mut made) = (Self::default(), Vec::<PathBuf>::new());
        for call in calls {
            let arguments = Arguments::parse(&call.words);
            let listed = |name: &str| {
                let options = arguments.0.iter().filter(|argument| argument.name == name);
                options.flat_map(|option| option.value.split(',')).map(|path| call.folder.join(path)).collect_vec()
            };
            let inputs = call.inputs().into_iter().map(|input| call.folder.join(input));
            let is_made = |path: &PathBuf| made.iter().any(|output| output.file_name() == path.file_name());
            paths.required.extend(inputs.filter(|path| !is_made(path)).chain(listed("-optf")));
            paths.includes.extend(listed("-I").into_iter().filter(|path| path.is_relative()));
            made.extend(call.outputs());
        }
        paths
    }

    pub fn requiring(path: PathBuf) -> Self {
        Self { required: vec![path], includes: Vec::new() }
    }

    fn missing_in(&self, folder: &Path) -> Option<&PathBuf> {
        self.required.iter().find(|path| !folder.join(path).exists())
    }

    fn fit(&self, folder: &Path) -> bool {
        let has_includes = self.includes.is_empty() || self.includes.iter().any(|path| folder.join(path).is_dir());
        folder.is_dir() && self.missing_in(folder).is_none() && has_includes
    }

    /// The first of the `likely` folders that the paths fit, or else the only such folder near them.
    pub fn locate(&self, likely: &[PathBuf]) -> Result<PathBuf> {
        match (likely.iter().find(|folder| self.fit(folder)), self.fitting_near(likely).as_slice()) {
            (Some(folder), _) | (None, [folder]) => Ok(folder.clone()),
            (None, []) => {
                let folders = || likely.iter().filter(|folder| folder.is_dir());
                let closest = folders().find(|folder| self.missing_in(folder).is_none()).or(folders().next());
                Ok(closest.cloned().unwrap_or_default())
            }
            (None, several) => bail!(
                "the log does not say where the build ran, and {} all fit; run ciccada in the right one",
                several.iter().map(|folder| folder.display()).join(" and ")
            ),
        }
    }

    fn fitting_near(&self, likely: &[PathBuf]) -> Vec<PathBuf> {
        if likely.iter().any(|folder| self.fit(folder)) {
            return Vec::new();
        }
        nearby(likely).filter(|folder| self.fit(folder)).collect()
    }

    /// Fails if a file is missing, and says where the command would find its files.
    pub fn check(&self, folder: &Path) -> Result<()> {
        let elsewhere = self.fitting_near(&[folder.to_owned()]).into_iter().next().map(|other| {
            let other = other.to_string_lossy();
            format!("the command seems written for another folder; put `cd {};` before it", quoted(&other))
        });
        match (self.missing_in(folder), elsewhere) {
            (Some(path), _) if path.is_absolute() => bail!("cannot read {}: there is no such file", path.display()),
            (Some(path), elsewhere) => bail!(
                "cannot read {}: it is not in {}; {}",
                path.display(),
                folder.display(),
                elsewhere.unwrap_or("run ciccada in the folder that the command was written for".into())
            ),
            (None, Some(elsewhere)) => tracing::warn!("none of its include folders is here: {elsewhere}"),
            (None, None) => {}
        }
        Ok(())
    }
}

fn quoted(path: &str) -> String {
    shlex::try_quote(path).map_or(path.into(), String::from)
}

/// The folders a few levels below and above these.
fn nearby(starts: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && name != "CMakeFiles"
    };
    let starts = || starts.iter().filter_map(|start| start.canonicalize().ok()).unique();
    let below = starts().flat_map(move |start| {
        let entries = WalkDir::new(start).max_depth(SEARCH_DEPTH).into_iter().filter_entry(is_searched);
        entries.take(MOST_ENTRIES_SEARCHED).flatten().filter(|entry| entry.file_type().is_dir())
    });
    let above = starts().flat_map(|start| start.ancestors().take(SEARCH_DEPTH + 1).map(Path::to_owned).collect_vec());
    below.map(walkdir::DirEntry::into_path).chain(above).unique()
}
