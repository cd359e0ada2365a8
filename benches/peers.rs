//! ciccada beside C-Vise and Shrink Ray, which must be on PATH, on cases such as `minimize/ledger`
//! and `libraries/json` of `tests/cases`. A case's library is installed by its `setup` line.
//!
//! Usage: `cargo bench --bench peers -- SECONDS CASE...`
//!
//! All three get two jobs and the same time cap. The peers start from the same preprocessed text as
//! ciccada, and their test runs nvcc up to the failing stage, stopping at the first error.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ciccada::failure::{Comparisons, Input};
use ciccada::minimize::Observer;
use ciccada::nvcc::{Arguments, Case, FastPath, Recipe, read_text};
use ciccada::process::{Limits, Process, Runner, Stop, Workspace};
use ciccada::syntax::{Layout, Source, count_tokens, print_files};
use ciccada::triage::{Effort, InputOrigin, Lab, Prepared, Reproduced};
use ciccada::verdict::Stage;
use parking_lot::Mutex;

const JOBS: usize = 2;
const PEERS: [(&str, &str); 2] = [
    ("C-Vise", "cvise --n 2 --timeout 60 --skip-key-off ./test.sh repro.cu"),
    (
        "Shrink Ray",
        "shrinkray --parallelism 2 --timeout 60 --ui basic --no-history --input-type basename ./test.sh repro.cu",
    ),
];

/// When each size was reached.
struct Timeline(Instant, Mutex<Vec<(Duration, usize)>>);

impl Observer for Timeline {
    fn improved(&self, sources: &[Source]) {
        self.1.lock().push((self.0.elapsed(), count_tokens(&sources[0].text)));
    }
}

/// The tokens that it ends with, its tests, and whether the bug is still the same.
fn run_peer(lab: Lab, prepared: &Prepared, command: &str, cap: Duration) -> Result<(usize, usize, bool)> {
    let (workspace, failure) = (Workspace::new()?, &prepared.confirmed.failure);
    let mode = match failure.stage {
        Stage::Cudafe => "-cuda",
        Stage::Cicc => "-ptx",
        Stage::Host => "-c",
        _ => "-cubin",
    };
    let arguments = prepared.starts[0].recipe.steps[0]
        .with_mode(mode)
        .with(["-Xcudafe", "--error_limit=1", "-Xcicc", "--error_limit=1"])
        .words()
        .join(" ");
    let shows = failure
        .marker
        .as_ref()
        .map_or(format!("[ $? = {} ]", failure.status), |marker| format!("grep -qF '{marker}' output"));
    let (nvcc, folder) = (lab.fast.toolkit.nvcc.display(), workspace.path().display());
    workspace
        .write("test.sh", format!("#!/bin/sh\necho >>{folder}/tests\n{nvcc} {arguments} >output 2>&1\n{shows}\n"))?;
    std::fs::set_permissions(workspace.path().join("test.sh"), PermissionsExt::from_mode(0o755))?;
    workspace.write("repro.cu", &print_files(&prepared.starts[0].tokens, Layout::Readable)[0].source.text)?;
    // Interrupted, not killed, so that it ends its own tests.
    let capped = format!("timeout -s INT -k 3 {} {command}", cap.as_secs());
    let outcome = lab
        .runner
        .with_limits(Limits { cpu: cap * 2, ..Limits::default() })
        .run_untraced(&Process::new(capped.split(' '), workspace.path()))?;
    let tests = read_text(&workspace.path().join("tests"))
        .with_context(|| format!("{command} ran no test:\n{}", outcome.output))?
        .len();
    let result = Case {
        sources: vec![Source::new("repro.cu", read_text(&workspace.path().join("repro.cu"))?)],
        recipe: prepared.starts[0].recipe.clone(),
    };
    Ok((result.tokens(), tests, lab.driver().compile(&result)?.verdict.is(failure)))
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let cap = Duration::from_secs(words.next().context("usage: SECONDS CASE...")?.parse()?);
    println!(
        "| case | reducer | tokens | tests | seconds | same bug | ciccada is at that size after |\n| --- | --- | --- | --- | --- | --- | --- |"
    );
    for name in words {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(&name);
        let case: toml::Table = read_text(&folder.join("case.toml"))?.parse()?;
        let copy = Workspace::new()?;
        let setup = case.get("setup").and_then(toml::Value::as_str).unwrap_or("true");
        let script = format!("cp -r \"$1\"/. . && {setup}");
        let status = Command::new("sh")
            .args(["-c", &script, "sh"])
            .arg(&folder)
            .current_dir(copy.path())
            .stdout(std::io::stderr())
            .status()?;
        ensure!(status.success(), "the library of {name} could not be installed");
        let folder = copy.path();
        let recipe = Recipe::of(Arguments::parse(case["args"].clone().try_into::<Vec<String>>()?));
        let fast = FastPath::new(ciccada::toolkit::find(case["toolkit"].as_str())?);
        let lab = Lab { fast: &fast, matrix: &[], references: &[], runner: &Runner::default(), jobs: JOBS };
        let Reproduced::Failure(confirmed) = lab.reproduce(&recipe, folder, Effort::Once, &Comparisons::default())?
        else {
            bail!("the case does not fail")
        };
        let input = Input::in_folder(&recipe, folder);
        let prepared = lab.prepare(input, (*confirmed).clone(), InputOrigin::User)?;
        let timeline = Timeline(Instant::now(), Mutex::default());
        let own =
            lab.minimize(input, *confirmed, InputOrigin::User, &Stop::default().within(Some(cap)), &timeline)?.analysis;
        println!(
            "| {name} ({}) | ciccada | {} | {} | {:.1} | yes | |",
            own.original_tokens,
            own.case.tokens(),
            own.oracle_calls,
            own.seconds
        );
        for (peer, command) in PEERS {
            let started = Instant::now();
            let (tokens, tests, is_same) = run_peer(lab, &prepared, command, cap)?;
            let seconds = started.elapsed().min(cap).as_secs_f64();
            let reached =
                timeline.1.lock().iter().find(|(_, size)| *size <= tokens).map_or("never".into(), |(time, _)| {
                    format!("{:.1} s ({:.0}x)", time.as_secs_f64(), seconds / time.as_secs_f64())
                });
            println!(
                "| | {peer} | {tokens} | {tests} | {seconds:.0} | {} | {reached} |",
                if is_same { "yes" } else { "no" }
            );
        }
    }
    FastPath::rest();
    Ok(())
}
