//! Where one minimization keeps its progress and leaves its result.
//!
//! The output folder only ever gets finished reports, since people send it on as it is. Whatever may still hold the
//! user's text goes into the private folder beside it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::checkpoint::{CHECKPOINT, Checkpoint};
use super::disk::{Found, Neighbours, checksum, mode_of, move_path, write_whole};
use super::tracked::{IfInUse, TrackedFolder};
use super::{OTHER_REPORTS, files, is_reports_name, privacy, read_report, untracked};
use crate::store::Entry;
use crate::syntax::Source;

/// In the private folder, for the draft of a report on a case that is larger than the checkpoint.
const CONFIRMED: &str = "confirmed";

/// What a minimization gives.
pub enum Product {
    Report,
    /// The user's own files under these names, reduced, and at the end a report that `import` does not take.
    Files(Vec<String>),
}

/// No other ciccada can use its folders for as long as it exists.
pub struct Destination {
    product: Product,
    // Before `output`, so that it is dropped first: it may lie in that folder.
    private: TrackedFolder,
    output: TrackedFolder,
    neighbours: Neighbours,
    /// The files of an earlier result in the output folder that no manifest lists.
    untracked: Vec<String>,
    checkpoint: Checkpoint,
}

impl Destination {
    /// Refuses, before any work is done, a folder in which the result could cost the user a file.
    pub fn claim(folder: &Path, product: Product, inputs: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        ensure!(!folder.is_file(), "{} is a file; --out takes a folder", folder.display());
        let output = TrackedFolder::open(folder, IfInUse::Refuse)?;
        let neighbours = Neighbours::of(folder)?;
        let private = TrackedFolder::open(&neighbours.private()?, IfInUse::Refuse)?.disposable();
        let mut untracked = untracked::names(&output);
        if let Product::Files(names) = &product
            && untracked.iter().any(|name| name == CHECKPOINT)
        {
            // A checkpoint does not list the files that were reduced to nothing.
            untracked.extend(names.iter().filter(|name| Found::at(&folder.join(name)).is("")).cloned());
        }
        let untracked = untracked.into_iter().unique().collect();
        let destination = Self { product, private, output, neighbours, untracked, checkpoint: Checkpoint::default() };
        let inputs = inputs.into_iter().filter_map(|input| input.canonicalize().ok()).collect_vec();
        destination.check(&destination.output, &destination.untracked, &inputs)?;
        destination.check(&destination.private, &[], &inputs)?;
        Ok(destination)
    }

    fn check(&self, folder: &TrackedFolder, untracked: &[String], inputs: &[PathBuf]) -> Result<()> {
        let wanted = match &self.product {
            Product::Files(names) => names.clone(),
            Product::Report => std::fs::read_dir(folder.path())?
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
                .filter(|name| is_reports_name(name))
                .collect(),
        };
        for name in folder.names().chain(wanted.iter().chain(untracked).map(String::as_str)) {
            let path = folder.path().join(name);
            if path.canonicalize().is_ok_and(|real| inputs.iter().any(|input| input.starts_with(&real))) {
                bail!("the result would replace {}; give another folder with --out", path.display());
            }
            if !folder.is_replaceable(name) && !untracked.iter().any(|other| other == name) {
                bail!("{}; move it away, or give another folder with --out", folder.objection(name));
            }
        }
        Ok(())
    }

    /// Moves the results of any other input aside. Gives the cases that an earlier run on this one reached, the best
    /// first.
    pub fn begin(&mut self, fingerprint: u64) -> Result<Vec<Vec<Source>>> {
        let earlier = [&self.private, &self.output]
            .into_iter()
            .filter_map(|folder| Checkpoint::read(folder.path()))
            .find(|checkpoint| checkpoint.fingerprint == fingerprint && !checkpoint.sources.is_empty());
        self.move_earlier_results_aside(fingerprint)?;
        self.output.set_input(fingerprint);
        self.private.set_input(fingerprint);
        self.checkpoint = Checkpoint::new(fingerprint);
        let cases = earlier.map(Checkpoint::into_cases).unwrap_or_default();
        if !cases.is_empty() {
            cases.iter().for_each(|sources| self.checkpoint.add(sources));
            self.write_checkpoint()?;
        }
        Ok(cases)
    }

    fn move_earlier_results_aside(&mut self, fingerprint: u64) -> Result<()> {
        let untracked = std::mem::take(&mut self.untracked);
        let is_output_taken = self.output.holds_other_than(fingerprint);
        let is_private_taken = self.private.holds_other_than(fingerprint);
        if !is_output_taken && !is_private_taken && untracked.is_empty() {
            return Ok(());
        }
        let aside = self.neighbours.numbered()?;
        if is_private_taken {
            let folder = Neighbours::named_after(&aside).private()?;
            self.private.move_to(&folder)?;
            tracing::info!(
                "the unfinished work on another input is now in {}; its command goes on with --out {}",
                folder.display(),
                aside.display()
            );
        }
        if is_output_taken || !untracked.is_empty() {
            if is_output_taken {
                self.output.move_to(&aside)?;
            }
            for name in &untracked {
                move_path(&self.output.path().join(name), &aside.join(name))?;
            }
            if untracked.iter().any(|name| name.starts_with(OTHER_REPORTS)) {
                let _ = std::fs::remove_dir(self.output.path().join(OTHER_REPORTS));
            }
            if untracked.iter().any(|name| name == CHECKPOINT) {
                // Format 1 kept an unfinished reduction in the output folder.
                let warning = privacy::warning();
                write_whole(&aside.join(&warning.name), warning.text.as_bytes(), mode_of(&warning))?;
            }
            add_missing_inputs(&aside)?;
            tracing::info!("the earlier result is now in {}", aside.display());
        } else {
            std::fs::remove_dir(aside)?;
        }
        Ok(())
    }

    /// Where `save` writes.
    pub fn progress_folder(&self) -> &Path {
        match self.product {
            Product::Report => self.private.path(),
            Product::Files(_) => self.output.path(),
        }
    }

    /// The smallest case that was saved.
    pub fn best_case(&self) -> &[Source] {
        &self.checkpoint.sources
    }

    /// Records a step of the reduction. The files keep showing the smallest case.
    pub fn save(&mut self, sources: &[Source]) -> Result<()> {
        self.checkpoint.add(sources);
        self.write_checkpoint()
    }

    /// Lets the next case that is saved replace the checkpoint, whatever its size.
    pub fn give_up_checkpoint(&mut self) {
        self.checkpoint = Checkpoint::new(self.checkpoint.fingerprint);
    }

    fn write_checkpoint(&mut self) -> Result<()> {
        let sources = self.checkpoint.sources.as_slice();
        let (folder, files) = match &self.product {
            Product::Report => (&mut self.private, [sources, &privacy::notices()].concat()),
            Product::Files(names) => {
                // The user's test still looks for the files that are no longer needed.
                let text_of = |name: &String| sources.iter().find(|kept| kept.name == *name).map(|kept| &*kept.text);
                (&mut self.output, names.iter().map(|name| Source::new(name, text_of(name).unwrap_or(""))).collect())
            }
        };
        // By itself first, so that a file that the user is editing does not cost them the progress.
        folder.replace(&[self.checkpoint.file()?], |_| false)?;
        folder.replace(&files, |name| name != CHECKPOINT && !is_of_other_report(name))
    }

    /// Writes the report, or the private draft of one if the reduction is unfinished. Gives the folder that holds it.
    pub fn finish(&mut self, entry: &Entry) -> Result<PathBuf> {
        if !entry.analysis.is_minimized {
            let sources = &entry.analysis.case.sources;
            self.save(sources)?;
            let subfolder = if self.best_case() == sources { "" } else { CONFIRMED };
            return write_or_divert(&mut self.private, subfolder, privacy::draft(entry)?, |_| false);
        }
        let is_outdated = |name: &str| !is_of_other_report(name);
        let folder = write_or_divert(&mut self.output, "", files(entry)?, is_outdated)?;
        self.private.replace(&[], is_outdated)?;
        Ok(folder)
    }

    /// Saves a patch for the user's own files. Its name ends in its checksum, so it never replaces another. `None`
    /// if the only place for it is inside a folder that they may send on.
    pub fn add_patch(&self, stem: &str, bytes: &[u8]) -> Result<Option<PathBuf>> {
        let output = self.output.path().canonicalize()?;
        if self.private.path().canonicalize()?.starts_with(&output) && !std::env::current_dir()?.starts_with(&output) {
            return Ok(None);
        }
        let folder = self.neighbours.workarounds()?;
        let (patch, ignore) = (folder.join(format!("{stem}-{:.8}.patch", checksum(bytes))), folder.join(".gitignore"));
        ensure!(std::fs::read(&patch).map_or(true, |old| old == bytes), "{} has been changed", patch.display());
        if !ignore.exists() {
            write_whole(&ignore, b"*\n", 0o666)?;
        }
        write_whole(&patch, bytes, 0o666).map(|()| Some(patch))
    }

    /// Writes reduced files with the report on them. Gives the folder that holds it.
    pub fn finish_files(&mut self, files: Vec<Source>) -> Result<PathBuf> {
        write_or_divert(&mut self.output, "", files, |_| false)
    }

    /// The same as `finish` for another failure that the reduction met.
    pub fn add_other(&mut self, entry: &Entry) -> Result<PathBuf> {
        let subfolder = format!("{OTHER_REPORTS}/{}", entry.finding.name());
        let is_outdated = |name: &str| Path::new(name).starts_with(&subfolder);
        if !entry.analysis.is_minimized {
            return write_or_divert(&mut self.private, &subfolder, privacy::draft(entry)?, is_outdated);
        }
        self.private.replace(&[], is_outdated)?;
        write_or_divert(&mut self.output, &subfolder, files(entry)?, is_outdated)
    }
}

fn is_of_other_report(name: &str) -> bool {
    Path::new(name).starts_with(OTHER_REPORTS)
}

/// If a file of the user's has turned up in the way, the result goes into a new folder, so that neither is lost.
fn write_or_divert(
    folder: &mut TrackedFolder,
    subfolder: &str,
    files: Vec<Source>,
    is_outdated: impl Fn(&str) -> bool,
) -> Result<PathBuf> {
    let place = |file: &Source| Source::new(Path::new(subfolder).join(&file.name).to_string_lossy(), &file.text);
    let placed = files.iter().map(place).collect_vec();
    let Some(name) = folder.in_the_way_of(&placed).first().copied() else {
        folder.replace(&placed, is_outdated)?;
        return Ok(folder.path().join(subfolder).components().collect());
    };
    let elsewhere = Neighbours::of(folder.path())?.numbered()?;
    std::fs::set_permissions(&elsewhere, folder.path().metadata()?.permissions())?;
    tracing::warn!("{}, so the result goes to {}", folder.objection(name), elsewhere.display());
    TrackedFolder::open(&elsewhere, IfInUse::Refuse)?.replace(&files, |_| false)?;
    Ok(elsewhere)
}

/// A report that lay beside the user's own input file needs a copy of it once it has moved.
fn add_missing_inputs(folder: &Path) -> Result<()> {
    let inputs = read_report(folder).map(|entry| entry.analysis.case.recipe.inputs).unwrap_or_default();
    let mut missing = inputs.iter().filter(|input| !folder.join(&input.name).exists());
    missing.try_for_each(|input| write_whole(&folder.join(&input.name), input.text.as_bytes(), mode_of(input)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_goes_elsewhere_if_a_file_of_the_users_is_in_its_way() {
        let temporary = tempfile::tempdir().unwrap();
        let read = |name| std::fs::read_to_string(temporary.path().join(name)).unwrap();
        let mut folder = TrackedFolder::open(&temporary.path().join("results"), IfInUse::Refuse).unwrap();
        std::fs::write(folder.path().join("input.txt"), "mine").unwrap();
        let written = write_or_divert(&mut folder, "", vec![Source::new("input.txt", "copy")], |_| true).unwrap();
        assert!(written.ends_with("results.1"));
        assert_eq!([read("results/input.txt"), read("results.1/input.txt")], ["mine", "copy"]);
    }

    #[test]
    fn a_larger_case_never_replaces_a_smaller_checkpoint() {
        let temporary = tempfile::tempdir().unwrap();
        let claim = || Destination::claim(&temporary.path().join("out"), Product::Report, []).unwrap();
        let shown = || std::fs::read_to_string(temporary.path().join("out.private/repro.cu")).unwrap();
        let [small, middle, large] = ["a;", "a; b;", "a; b; c;"].map(|text| vec![Source::new("repro.cu", text)]);
        let mut first = claim();
        assert!(first.begin(1).unwrap().is_empty());
        for sources in [&middle, &small, &large, &middle] {
            first.save(sources).unwrap();
        }
        drop(first);

        let mut second = claim();
        assert_eq!(second.begin(1).unwrap(), [small, middle]);
        second.save(&large).unwrap();
        assert_eq!(shown(), "a;");
        second.give_up_checkpoint();
        second.save(&large).unwrap();
        assert_eq!(shown(), "a; b; c;");
    }
}
