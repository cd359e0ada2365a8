//! Users' uploads and their results. They are files, because sled's log keeps what is deleted from it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{STARTS, Store, WAITING, now, write_durably};
use crate::nvcc::{Arguments, Case, quoted};
use crate::toolkit::BuildId;
use crate::triage::Analysis;

const UPLOAD: &str = "upload";
const OUTCOME: &str = "result";
const SUMMARY: &str = "summary";
pub const NO_SUCH_SUBMISSION: &str = "there is no such submission; it may have been deleted, or have expired";

#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub toolkit: BuildId,
    /// The toolkit to compare with.
    #[serde(default)]
    pub baseline: Option<BuildId>,
    pub case: Case,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SubmissionOutcome {
    Report(Box<Analysis>),
    /// Why there is none: the file compiles, has an ordinary error, or could not be handled.
    NoReport(String),
}

/// What a list shows of a submission. It is as private as the result, and is kept as long.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// The secret by which its sender lists it.
    pub sender: Option<String>,
    pub submitted: u64,
    pub toolkit: BuildId,
    pub arguments: Arguments,
    /// What was changed or left out when it was taken.
    pub notes: Vec<String>,
    pub ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub has_report: bool,
    /// The failure's title, or the first line of why there is no report.
    pub headline: String,
}

impl Summary {
    pub fn command(&self) -> String {
        format!("nvcc {}", quoted(self.arguments.words()).unwrap_or_default())
    }
}

impl Ending {
    fn of(outcome: &SubmissionOutcome) -> Self {
        let headline = match outcome {
            SubmissionOutcome::Report(analysis) => &analysis.failure.title,
            SubmissionOutcome::NoReport(reason) => reason.lines().next().unwrap_or_default().trim_end_matches(':'),
        };
        Self { has_report: matches!(outcome, SubmissionOutcome::Report(_)), headline: headline.to_owned() }
    }
}

/// Their folder in a state.
pub(super) struct Submissions(PathBuf);

impl Submissions {
    pub fn of(state: &Path) -> Self {
        Self(state.join("submissions"))
    }

    /// An id may come from a URL.
    fn path(&self, id: &str, extension: &str) -> Result<PathBuf> {
        ensure!(id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)), NO_SUCH_SUBMISSION);
        Ok(self.0.join(format!("{id}.{extension}")))
    }

    fn read<T: DeserializeOwned>(&self, id: &str, extension: &str) -> Result<T> {
        let bytes = fs::read(self.path(id, extension)?).ok().context(NO_SUCH_SUBMISSION)?;
        serde_json::from_slice(&bytes).with_context(|| format!("the submission's {extension} is damaged on the disk"))
    }

    pub fn save_upload(&self, id: &str, upload: &Upload) -> Result<()> {
        write_durably(&self.path(id, UPLOAD)?, &serde_json::to_vec(upload)?)
    }

    fn save_summary(&self, id: &str, summary: &Summary) -> Result<()> {
        write_durably(&self.path(id, SUMMARY)?, &serde_json::to_vec(summary)?)
    }

    /// Whether there was anything. The upload goes first, since one without a result would be queued again.
    fn remove(&self, id: &str) -> Result<bool> {
        let mut was_there = false;
        for path in [UPLOAD, SUMMARY, OUTCOME].into_iter().filter_map(|extension| self.path(id, extension).ok()) {
            if path.exists() {
                fs::remove_file(&path).context("cannot delete the submission")?;
                was_there = true;
            }
        }
        Ok(was_there)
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

    fn ids_with(&self, extension: &'static str) -> impl Iterator<Item = String> + use<> {
        let files = self.files().filter(move |path| path.extension() == Some(extension.as_ref()));
        files.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
    }
}

impl Store {
    fn submissions(&self) -> Submissions {
        Submissions::of(&self.folder)
    }

    /// Returns once it is on disk. False, with nothing stored, if `most_waiting` others wait already.
    pub fn add_submission(&self, id: &str, upload: &Upload, summary: &Summary, most_waiting: usize) -> Result<bool> {
        // Counted and added in one transaction, so that submissions that come at once cannot all see a free place.
        let added = self.change(|changes| {
            let has_place = changes.under(&WAITING, "")?.len() < most_waiting;
            if has_place {
                self.submissions().save_summary(id, summary)?;
                self.submissions().save_upload(id, upload)?;
                changes.put(&WAITING, id, &upload.toolkit)?;
            } else {
                changes.may_be_lost();
            }
            Ok(has_place)
        });
        added.inspect_err(|_| drop(self.submissions().remove(id)))
    }

    /// Takes it out of the queue, and removes all its files. False if there is none.
    pub fn delete_submission(&self, id: &str, ticket: &str) -> Result<bool> {
        let had_files = self.submissions().remove(id)?;
        if self.get(&WAITING, id)?.is_none() {
            return Ok(had_files);
        }
        self.change(|changes| {
            changes.remove(&WAITING, id);
            changes.remove(&STARTS, ticket);
            Ok(true)
        })
    }

    /// Submissions to ciccada 0.1.0 have none.
    pub fn summary(&self, id: &str) -> Option<Summary> {
        self.submissions().read(id, SUMMARY).ok()
    }

    /// With their ids, oldest first.
    pub fn summaries(&self) -> Vec<(String, Summary)> {
        let ids = self.submissions().ids_with(SUMMARY).sorted();
        ids.filter_map(|id| self.summary(&id).map(|summary| (id, summary))).collect()
    }

    pub fn upload(&self, id: &str) -> Result<Upload> {
        self.submissions().read(id, UPLOAD)
    }

    pub fn remove_upload(&self, id: &str) {
        let _ = self.submissions().path(id, UPLOAD).map(fs::remove_file);
    }

    /// It counts once the submission is taken out of [`WAITING`].
    pub fn save_outcome(&self, id: &str, outcome: &SubmissionOutcome) -> Result<()> {
        self.submissions().save_outcome(id, outcome, now())?;
        let Some(summary) = self.summary(id) else { return Ok(()) };
        self.submissions().save_summary(id, &Summary { ending: Some(Ending::of(outcome)), ..summary })
    }

    pub fn outcome(&self, id: &str) -> Result<SubmissionOutcome> {
        self.submissions().read(id, OUTCOME)
    }

    pub fn remove_outcomes_older_than(&self, lifetime: Duration) {
        let files = self.submissions();
        let age = |id: &str| files.path(id, OUTCOME).ok()?.metadata().ok()?.modified().ok()?.elapsed().ok();
        for id in files.ids_with(OUTCOME).filter(|id| age(id) > Some(lifetime)) {
            let _ = files.remove(&id);
        }
    }

    /// Before any submission is taken: removes the text that a kill left behind, and queues what the database lost.
    pub fn recover_submissions(&self) -> Result<()> {
        for path in self.submissions().files().filter(|path| path.extension() != Some(OUTCOME.as_ref())) {
            let id = path.file_stem().unwrap_or_default().to_string_lossy();
            if self.get(&WAITING, &id)?.is_some() {
                continue;
            }
            let has_result = path.with_extension(OUTCOME).exists();
            match self.upload(&id) {
                Ok(upload) if !has_result => self.change(|changes| changes.put(&WAITING, &id, &upload.toolkit))?,
                _ if has_result && path.extension() == Some(SUMMARY.as_ref()) => {}
                _ => drop(fs::remove_file(&path)),
            }
        }
        Ok(())
    }
}
