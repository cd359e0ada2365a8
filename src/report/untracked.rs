//! Results that lie in a folder without a manifest: those of format 1, and reports that were unpacked or copied.
//!
//! Nothing tells whether they were edited, so they are moved out of the way and never replaced.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::checkpoint::{CHECKPOINT, Checkpoint};
use super::disk::{Found, stays_inside};
use super::tracked::{MANIFEST, TrackedFolder};
use super::{OTHER_REPORTS, is_reports_name, read_report};

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

/// The files and subfolders of such a result.
pub(super) fn names(folder: &TrackedFolder) -> Vec<String> {
    let path = folder.path();
    let mut names = Vec::new();
    if let Some(checkpoint) = Checkpoint::read(path).filter(|_| !folder.has(CHECKPOINT)) {
        let is_there = |name: &str, text: &str| stays_inside(name) && Found::at(&path.join(name)).is(text);
        let sources = checkpoint.sources.into_iter().filter(|source| is_there(&source.name, &source.text));
        names.extend(sources.map(|source| source.name).chain([CHECKPOINT.into()]));
    }
    if let Some(entry) = (!folder.has("report.json")).then(|| read_report(path).ok()).flatten() {
        let written = super::files(&entry).unwrap_or_default().into_iter().map(|file| file.name);
        let inputs = &entry.analysis.case.recipe.inputs;
        let (inputs, own): (Vec<_>, Vec<_>) = written.partition(|name| inputs.iter().any(|input| input.name == *name));
        names.extend(own);
        // Among files of the user's, the program's input may be the original and not a copy.
        let is_of_report = |name: String| {
            is_reports_name(&name) || inputs.contains(&name) || [MANIFEST, CHECKPOINT, OTHER_REPORTS].contains(&&*name)
        };
        if names_in(path).all(is_of_report) {
            names.extend(inputs);
        }
        let others = names_in(&path.join(OTHER_REPORTS)).map(|name| format!("{OTHER_REPORTS}/{name}"));
        names.extend(others.filter(|name| read_report(&path.join(name)).is_ok()));
    }
    names.into_iter().unique().filter(|name| !folder.has(name) && path.join(name).exists()).collect()
}
