//! A finding as a folder that can be filed as a bug.

mod export;
mod markdown;
mod privacy;
mod script;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use minijinja::Environment;
use serde::{Deserialize, Serialize};

pub use export::{archive, export_files, read_report, read_reports};
pub use markdown::View;
pub use privacy::scrubbed;

use crate::compile::{Phase, nvrtc};
use crate::store::{Entry, Finding};
use crate::syntax::Source;
use crate::triage::{Analysis, Cell};

/// Tells an index page of an earlier export from a page of the user's.
pub const INDEX_TITLE: &str = "<title>CUDA compiler bug reports</title>";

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

/// Replaces the report in `folder`, and leaves whatever else is there.
pub fn write(entry: &Entry, folder: &Path) -> Result<()> {
    let outdated = export::read_report(folder).and_then(|old| files(&old)).unwrap_or_default();
    let current = files(entry)?;
    write_files(&current, folder)?;
    for file in outdated.iter().filter(|old| !current.iter().any(|new| new.name == old.name)) {
        let _ = fs::remove_file(folder.join(&file.name));
    }
    Ok(())
}

/// Every finding has a report in the state folder, from which a lost database can be rebuilt.
pub fn write_in_state(entry: &Entry, state: &Path) -> Result<()> {
    write(entry, &state.join(crate::store::REPORTS).join(entry.finding.name()))
}

/// Each file appears whole or not at all.
pub fn write_files(files: &[Source], folder: &Path) -> Result<()> {
    files.iter().try_for_each(|file| {
        let path = folder.join(&file.name);
        let parent = path.parent().unwrap_or(folder);
        let write = || {
            fs::create_dir_all(parent)?;
            let staged = parent.join(".ciccada-writing");
            let mut written = fs::File::create(&staged)?;
            written.write_all(file.text.as_bytes())?;
            if mode_of(file) & 0o100 != 0 {
                written.set_permissions(PermissionsExt::from_mode(mode_of(file)))?;
            }
            fs::rename(staged, &path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    })
}

fn mode_of(file: &Source) -> u32 {
    if file.name.ends_with(".sh") || file.text.starts_with("#!") { 0o755 } else { 0o644 }
}
