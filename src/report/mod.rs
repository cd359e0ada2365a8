//! A finding as a folder that can be filed as a bug.

mod checkpoint;
mod destination;
mod disk;
mod export;
mod junit;
mod loose;
mod markdown;
mod privacy;
mod publish;
mod review;
mod script;
mod tested;
mod tracked;
mod untracked;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use include_dir::{Dir, include_dir};
use minijinja::Environment;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub use destination::{Destination, Product};
pub use export::{archive, export_files, read_report, read_reports};
pub use junit::write_junit;
pub use loose::{LooseFiles, write_under_free_name};
pub use markdown::View;
pub use privacy::{is_private, scrubbed};
pub use publish::{Exported, export, write_in_state};
pub use review::{Kept, kept_text};
pub use tested::{TEST_COPY, Tested};

use self::disk::mode_of;
use crate::nvcc::nvrtc;
use crate::store::{Entry, Finding};
use crate::syntax::Source;
use crate::triage::{Analysis, Cell};
use crate::verdict::Phase;

/// The subfolder of a report for the other failures that its reduction met.
const OTHER_REPORTS: &str = "other";

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// `report.json`. The fields before `analysis` are the documented ones; that one is for `import`.
#[derive(Serialize, Deserialize)]
struct Json {
    #[serde(flatten)]
    finding: Finding,
    args: Vec<String>,
    oracle_calls: u64,
    matrix: Vec<Cell>,
    culprit_flags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<Phase>,
    analysis: Analysis,
}

/// Renders a file of `templates/`. In an `.html` one, every value is escaped.
pub fn render(template: &str, values: impl Serialize) -> Result<String> {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment
            .set_loader(|name| Ok(TEMPLATES.get_file(name).and_then(|file| file.contents_utf8()).map(String::from)));
        environment.add_filter("code", markdown::code_span);
        environment.add_filter("fenced", markdown::fenced);
        environment.add_filter("date", |seconds: u64| {
            humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds))
                .to_string()
                .replace(['T', 'Z'], " ")
        });
        environment
    });
    Ok(ENVIRONMENT.get_template(template)?.render(minijinja::value::Serde(values))?)
}

/// The files of one report.
pub fn files(entry: &Entry) -> Result<Vec<Source>> {
    check_names(&entry.analysis)?;
    let analysis = privacy::scrubbed(&entry.analysis);
    let finding = Finding { tokens: Some(analysis.case.tokens()), ..entry.finding.clone() };
    let mut files = [analysis.case.sources.clone(), analysis.case.recipe.inputs.clone()].concat();
    files.extend(is_private(&analysis).then(privacy::warning));
    files.extend(analysis.ptx.as_ref().map(|ptx| Source::new("repro.ptx", ptx)));
    files.extend(analysis.case.recipe.nvrtc.then(|| Source::new(format!("{}.cpp", nvrtc::TOOL), nvrtc::SOURCE)));
    let controls = analysis.control.iter().flat_map(|control| &control.sources);
    files.extend(controls.map(|source| Source::new(source.name.replacen("repro", "control", 1), &source.text)));
    files.push(Source::new("repro.sh", script::script(&analysis)?));
    files.push(Source::new(
        "report.md",
        render("report.md", View::new(&finding, &analysis)?)?.trim_end().to_owned() + "\n",
    ));
    let json = Json {
        finding,
        args: analysis.case.recipe.steps.last().map(|step| step.words()).unwrap_or_default(),
        oracle_calls: analysis.oracle_calls,
        matrix: analysis.matrix.clone(),
        culprit_flags: analysis.culprit_flags.clone(),
        phase: analysis.failure.phase,
        analysis,
    };
    files.push(Source::new("report.json", serde_json::to_string_pretty(&json)? + "\n"));
    Ok(files)
}

/// Whether a report may have a file of this name, whatever its case.
fn is_reports_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^((repro|control)\d*\.(cu|c|cpp|ptx)|repro\.sh|report\.(md|json))$").expect("a valid pattern")
    });
    NAME.is_match(name)
}

/// A report may have come from another machine, and its names become paths.
fn check_names(analysis: &Analysis) -> Result<()> {
    let (case, controls) = (&analysis.case, analysis.control.iter().flat_map(|control| &control.sources));
    let is_plain =
        |source: &Source| Path::new(&source.name).file_name().is_some_and(|name| name == source.name.as_str());
    anyhow::ensure!(!case.sources.is_empty() && !case.recipe.steps.is_empty(), "the report has no case");
    anyhow::ensure!(
        case.sources.iter().chain(&case.recipe.inputs).chain(controls).all(is_plain),
        "the report names a file outside its folder"
    );
    Ok(())
}
