//! What the report's text and the dashboard's page say of a finding.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use similar::TextDiff;

use crate::failure::Description;
use crate::known::Releases;
use crate::nvcc::shell_lines;
use crate::store::{Finding, Origin, Presence};
use crate::toolkit::{Arch, install_line};
use crate::triage::{Analysis, Outcome};

#[derive(Serialize)]
pub struct View<'a> {
    finding: &'a Finding,
    analysis: &'a Analysis,
    commands: String,
    #[serde(flatten)]
    description: Description,
    stack: String,
    architectures: Vec<Arch>,
    /// For each release, optimized and with `-G`: its label and an outcome for each architecture.
    rows: Vec<(String, Vec<Outcome>)>,
    /// Then one sentence says what the table would.
    is_same_everywhere: bool,
    releases: String,
    workarounds: Vec<String>,
    control_diff: Option<String>,
    install: String,
    /// The builds that it was seen, fixed and back in, once there are several.
    history: Option<String>,
    note: Option<&'static str>,
}

impl<'a> View<'a> {
    pub fn new(finding: &'a Finding, analysis: &'a Analysis) -> Result<Self> {
        let failure = &analysis.failure;
        let architectures = analysis.matrix.iter().map(|cell| cell.arch).sorted().dedup().collect_vec();
        let rows =
            analysis.matrix.iter().map(|cell| (cell.build(), cell.debug)).sorted().dedup().map(|(build, debug)| {
                let outcome = |&arch: &Arch| {
                    analysis
                        .matrix
                        .iter()
                        .find(|cell| (cell.build(), cell.debug, cell.arch) == (build, debug, arch))
                        .map_or(Outcome::Unsupported, |cell| cell.outcome)
                };
                (
                    format!("{}{}", analysis.name_of(build), if debug { " -G" } else { "" }),
                    architectures.iter().map(outcome).collect(),
                )
            });
        let (install, nvcc) = install_line(analysis.build());
        Ok(Self {
            finding,
            analysis,
            commands: shell_lines(&analysis.case.recipe, "nvcc")?.join("\n"),
            description: failure.model().describe(&analysis.facts()),
            is_same_everywhere: analysis
                .matrix
                .iter()
                .all(|cell| matches!(cell.outcome, Outcome::Same | Outcome::Unsupported)),
            stack: failure.stack.join("\n"),
            rows: rows.collect(),
            architectures,
            releases: Releases::of(analysis).to_string(),
            workarounds: analysis.workarounds(),
            control_diff: control_diff(analysis)?,
            install: format!("{install}\nNVCC=$PWD/{} ./repro.sh", nvcc.display()),
            history: history(finding),
            note: match finding.origin {
                Origin::Hit => None,
                Origin::Replay => {
                    Some("The case was reduced for another build or architecture, and fails in this way here.")
                }
                Origin::Unconfirmed => Some(
                    "No case is known for this id. It was listed as another id of the bug below, and nothing has confirmed that.",
                ),
            },
        })
    }
}

fn history(finding: &Finding) -> Option<String> {
    let telling =
        finding.builds.iter().filter(|record| !matches!(record.presence, Presence::Absent | Presence::Unclear));
    let runs = telling.clone().chunk_by(|record| record.presence);
    let mut runs =
        runs.into_iter().map(|(presence, run)| format!("{presence} in {}", run.map(|one| one.build).join(", ")));
    (telling.count() > 1).then(|| runs.join("; "))
}

fn control_diff(analysis: &Analysis) -> Result<Option<String>> {
    let Some(control) = &analysis.control else { return Ok(None) };
    let lines = |recipe| anyhow::Ok(shell_lines(recipe, "nvcc")?.join("\n") + "\n");
    let diff = |old: &str, new: &str, names: [&str; 2]| {
        TextDiff::from_lines(old, new).unified_diff().header(names[0], names[1]).to_string()
    };
    let sources = analysis
        .case
        .sources
        .iter()
        .zip(&control.sources)
        .map(|(old, new)| diff(&old.text, &new.text, [&old.name, &new.name.replacen("repro", "control", 1)]));
    Ok(Some(
        sources.chain([diff(&lines(&analysis.case.recipe)?, &lines(&control.recipe)?, ["fails", "works"])]).collect(),
    ))
}

/// More backticks than the text has in a row, so that nothing in it can end the code.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

pub(super) fn fenced(text: &str, language: &str) -> String {
    format!("{0}{language}\n{1}\n{0}", fence(text, 3), text.trim_end())
}

pub(super) fn code_span(text: &str) -> String {
    let padding = if text.contains('`') { " " } else { "" };
    format!("{0}{padding}{1}{padding}{0}", fence(text, 1), text.replace(['\n', '\r'], " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_its_code() {
        assert_eq!(fenced("a\n````\nb", "cuda"), "`````cuda\na\n````\nb\n`````");
        assert_eq!(code_span("a`b\n<i>"), "`` a`b <i> ``");
    }
}
