//! The results of `recheck` as JUnit XML, which CI systems show.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::json;

use super::{LooseFiles, render};
use crate::store::{Finding, Recheck};
use crate::syntax::Source;
use crate::toolkit::BuildId;

/// Only a bug that is back is a failure. One that was never fixed is expected to show, and counts as skipped.
pub fn write_junit(file: &Path, build: BuildId, results: &[(&Finding, Recheck)]) -> Result<()> {
    let test = |(finding, result): &(&Finding, Recheck)| {
        let verdict = match result {
            Recheck::Back => Some("failure"),
            Recheck::Fixed | Recheck::Passes => None,
            Recheck::StillFails | Recheck::Rejected | Recheck::FailsOtherwise | Recheck::Unsupported => Some("skipped"),
        };
        // XML has no way to hold a control character.
        let message = format!("{result}: {}", finding.title).replace(char::is_control, " ");
        let class = format!("{}.{}", finding.stage, finding.kind);
        json!({ "id": finding.id, "class": class, "verdict": verdict, "message": message })
    };
    let text = render("junit.xml", json!({ "build": build, "tests": results.iter().map(test).collect_vec() }))?;
    let file = std::path::absolute(file)?;
    let (folder, name) = file.parent().zip(file.file_name()).context("its path names no file")?;
    LooseFiles::open(folder)?.write(&Source::new(name.to_string_lossy(), text), None)
}
