//! Users' uploads and their results. They are files, because sled's log keeps what is deleted from it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, WAITING, now, write_durably};
use crate::nvcc::Case;
use crate::toolkit::BuildId;
use crate::triage::Analysis;

const UPLOAD: &str = "upload";
const OUTCOME: &str = "result";

#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub toolkit: BuildId,
    pub case: Case,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SubmissionOutcome {
    Report(Box<Analysis>),
    /// Why there is none: the file compiles, has an ordinary error, or could not be handled.
    NoReport(String),
}

/// Their folder in a state.
pub(super) struct Submissions(PathBuf);

impl Submissions {
    pub fn of(state: &Path) -> Self {
        Self(state.join("submissions"))
    }

    /// An id may come from a URL.
    fn path(&self, id: &str, extension: &str) -> Result<PathBuf> {
        ensure!(
            id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)),
            "there is no such submission"
        );
        Ok(self.0.join(format!("{id}.{extension}")))
    }

    fn read<T: DeserializeOwned>(&self, id: &str, extension: &str) -> Result<T> {
        let bytes = fs::read(self.path(id, extension)?).ok().context("there is no such submission")?;
        serde_json::from_slice(&bytes).with_context(|| format!("the submission's {extension} is damaged on the disk"))
    }

    pub fn save_upload(&self, id: &str, upload: &Upload) -> Result<()> {
        write_durably(&self.path(id, UPLOAD)?, &serde_json::to_vec(upload)?)
    }

    /// It expires counting from `time`.
    pub fn save_outcome(&self, id: &str, outcome: &SubmissionOutcome, time: u64) -> Result<()> {
        let path = self.path(id, OUTCOME)?;
        write_durably(&path, &serde_json::to_vec(outcome)?)?;
        Ok(File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(time))?)
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

impl Store {
    fn submissions(&self) -> Submissions {
        Submissions::of(&self.folder)
    }

    /// Returns once it is on disk. False, with nothing stored, if `most_waiting` others wait already.
    pub fn add_submission(&self, id: &str, upload: &Upload, most_waiting: usize) -> Result<bool> {
        // Counted and added in one transaction, so that submissions that come at once cannot all see a free place.
        let added = self.change(|changes| {
            let has_place = changes.under(&WAITING, "")?.len() < most_waiting;
            if has_place {
                self.submissions().save_upload(id, upload)?;
                changes.put(&WAITING, id, &upload.toolkit)?;
            } else {
                changes.may_be_lost();
            }
            Ok(has_place)
        });
        added.inspect_err(|_| self.remove_upload(id))
    }

    pub fn upload(&self, id: &str) -> Result<Upload> {
        self.submissions().read(id, UPLOAD)
    }

    pub fn remove_upload(&self, id: &str) {
        let _ = self.submissions().path(id, UPLOAD).map(fs::remove_file);
    }

    /// It counts once the submission is taken out of [`WAITING`].
    pub fn save_outcome(&self, id: &str, outcome: &SubmissionOutcome) -> Result<()> {
        self.submissions().save_outcome(id, outcome, now())
    }

    pub fn outcome(&self, id: &str) -> Result<SubmissionOutcome> {
        self.submissions().read(id, OUTCOME)
    }

    pub fn remove_outcomes_older_than(&self, lifetime: Duration) {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        for path in self.submissions().files().filter(|path| path.extension() == Some(OUTCOME.as_ref())) {
            if age(&path) > Some(lifetime) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Before any submission is taken: removes the text that a kill left behind, and queues what the database lost.
    pub fn recover_submissions(&self) -> Result<()> {
        for path in self.submissions().files().filter(|path| path.extension() != Some(OUTCOME.as_ref())) {
            let id = path.file_stem().unwrap_or_default().to_string_lossy();
            if self.get(&WAITING, &id)?.is_some() {
                continue;
            }
            match self.upload(&id) {
                Ok(upload) if !path.with_extension(OUTCOME).exists() => {
                    self.change(|changes| changes.put(&WAITING, &id, &upload.toolkit))?
                }
                _ => drop(fs::remove_file(&path)),
            }
        }
        Ok(())
    }
}
