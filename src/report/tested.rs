//! The report on a reduction with a user's own test. Only that test knows what fails, so the report ships it.

use anyhow::Result;
use serde::Serialize;

use super::render;
use crate::syntax::Source;

/// The copy of the test.
pub const TEST_COPY: &str = "repro-test.sh";

#[derive(Serialize)]
pub struct Tested {
    pub files: Vec<Source>,
    /// The path of the test, if no copy of it works.
    #[serde(skip)]
    pub test_path: Option<String>,
    pub tokens: usize,
    pub original_tokens: usize,
    pub oracle_calls: u64,
}

impl Tested {
    /// Those beside the reduced files.
    pub fn report_files(&self, test: &str) -> Result<Vec<Source>> {
        let command = match &self.test_path {
            Some(path) => shlex::try_quote(path)?.into_owned(),
            None => format!("./{TEST_COPY}"),
        };
        let script = format!(
            r#"#!/bin/sh
# Exits with 0 if the test finds the files interesting, 1 if it does not, and 2 if it cannot be run.
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")"/. "$work" && cd "$work" && chmod -R u+w . || exit 2
{command}
case $? in 0) exit 0 ;; 126 | 127) exit 2 ;; *) exit 1 ;; esac
"#
        );
        let test = self.test_path.is_none().then_some(test);
        let values = serde_json::json!({ "tested": self, "test": test });
        let mut files = vec![
            Source::new("repro.sh", script),
            Source::new("report.md", render("tested.md", values)?.trim_end().to_owned() + "\n"),
            Source::new("report.json", serde_json::to_string_pretty(self)? + "\n"),
        ];
        files.extend(test.map(|test| Source::new(TEST_COPY, test)));
        files.retain(|file| self.files.iter().all(|reduced| reduced.name != file.name));
        Ok(files)
    }
}
