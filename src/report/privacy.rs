//! What may go into a report, which is public, and what marks an unfinished reduction as private.

use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::{Captures, Regex};

use crate::nvcc::{Argument, Arguments, Recipe};
use crate::store::Entry;
use crate::syntax::Source;
use crate::triage::{Analysis, Cell, Control, Trial, Validity};
use crate::verdict::{Comparison, Failure, Reference};

const OUTPUT_LINES: usize = 30;
const OUTPUT_COLUMNS: usize = 300;

const WARNING: &str = "This is an unfinished reduction, and no report. Do not share it unread.

It may still hold your source, your headers, the options of your command, and your program's environment, arguments
and input files. A `ciccada minimize` that was stopped goes on with the same command. To finish any other case, run
`ciccada minimize` in this folder, with the nvcc command of its repro.sh.
";

/// Whether this is a reduction of someone's own source that was cut short. The case of a campaign is generated text.
pub fn is_private(analysis: &Analysis) -> bool {
    let was_begun = analysis.seconds > 0.0;
    // In format 1, only the generator could know this much of an input before its reduction had ended.
    let is_generated = analysis.is_generated
        || analysis.input == Validity::Valid
        || analysis.input == Validity::Invalid && !analysis.failure.after_errors;
    !analysis.is_minimized && was_begun && !is_generated
}

pub(super) fn warning() -> Source {
    Source::new("PRIVATE.txt", WARNING)
}

/// For a private folder: a warning for people, and one for git.
pub(super) fn notices() -> Vec<Source> {
    vec![warning(), Source::new(".gitignore", "*\n")]
}

/// The files of an unfinished reduction, named so that neither a person nor `import` takes them for a report.
pub(super) fn draft(entry: &Entry) -> Result<Vec<Source>> {
    let rename = |file: Source| match file.name.strip_prefix("report.") {
        Some(extension @ ("md" | "json")) => Source::new(format!("unfinished.{extension}"), file.text),
        _ => file,
    };
    let files = super::files(entry)?.into_iter().map(rename).chain(notices());
    Ok(files.unique_by(|file| file.name.clone()).collect())
}

/// The list of what may go into a report. It names every field, so that a new one is not published unconsidered.
pub fn scrubbed(analysis: &Analysis) -> Analysis {
    let all_without_folders = |texts: &[String]| texts.iter().map(|text| without_folders(text)).collect();
    let trial = |trial: &Trial| Trial { change: without_folders(&trial.change), outcome: trial.outcome };
    let cell =
        |cell: &Cell| Cell { failure: cell.failure.as_deref().map(scrubbed_failure).map(Box::new), ..cell.clone() };
    let control =
        |control: &Control| Control { sources: control.sources.clone(), recipe: scrubbed_recipe(&control.recipe) };
    Analysis {
        // The reduced case, and what the tools made of it, without the folders of this machine.
        case: analysis.case.with_recipe(scrubbed_recipe(&analysis.case.recipe)),
        control: analysis.control.as_ref().map(control),
        ptx: analysis.ptx_without_folders(),
        output: excerpt(&analysis.output, analysis.failure.marker.as_deref()),
        generated_lines: analysis.generated_lines.as_deref().map(without_folders),
        failure: scrubbed_failure(&analysis.failure),
        culprit_flags: all_without_folders(&analysis.culprit_flags),
        trials: analysis.trials.iter().map(trial).collect(),
        // Versions.
        toolkit: analysis.toolkit,
        toolkit_build: analysis.toolkit_build.clone(),
        host_compiler: without_folders(&analysis.host_compiler),
        system: analysis.system.clone(),
        // ciccada's own findings and counts.
        input: analysis.input,
        evidence: all_without_folders(&analysis.evidence),
        is_generated: analysis.is_generated,
        is_host_compilers: analysis.is_host_compilers,
        is_minimized: analysis.is_minimized,
        original_tokens: analysis.original_tokens,
        oracle_calls: analysis.oracle_calls,
        seconds: analysis.seconds,
        cpu_limit_seconds: analysis.cpu_limit_seconds,
        memory_limit_bytes: analysis.memory_limit_bytes,
        rate: analysis.rate,
        matrix: analysis.matrix.iter().map(cell).collect(),
        aliases: analysis.aliases.clone(),
        // It quotes the user's own file, so it is for their terminal only.
        difference: None,
        // A state has it in the finding.
        catalogued: None,
    }
}

fn scrubbed_failure(failure: &Failure) -> Failure {
    let mut failure = failure.clone();
    let options = failure.comparison.iter_mut().flat_map(|comparison| match comparison {
        Comparison::Results { references, .. } => references.as_mut_slice(),
        _ => &mut [],
    });
    let words =
        options.filter_map(|reference| if let Reference::Options(words) = reference { Some(words) } else { None });
    let ptx = failure.miscompile.iter_mut().flat_map(|known| known.ptx.iter_mut().chain(&mut known.other_ptx));
    failure.stack.iter_mut().chain(words.flatten()).chain(ptx).for_each(|text| *text = without_folders(text));
    failure
}

fn scrubbed_recipe(recipe: &Recipe) -> Recipe {
    // A value that is a path as a whole may hold spaces.
    let scrub = |argument: &Argument| {
        let plain = |word: &String| match word
            .strip_suffix(&argument.value)
            .filter(|_| argument.value.starts_with('/') && !is_system(&argument.value))
        {
            Some(option) => {
                format!("{option}{}", argument.value.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
            }
            None => without_folders(word),
        };
        argument.words.iter().map(plain).collect_vec()
    };
    let run = recipe.run.as_ref().map(|words| words.iter().map(|word| without_folders(word)).collect());
    Recipe { run, ..recipe.map(|step| Arguments::parse(step.0.iter().flat_map(scrub))) }
}

fn is_system(path: &str) -> bool {
    ["/usr/bin/", "/usr/lib", "/usr/include/", "/lib/", "/bin/", "/dev/null"]
        .iter()
        .any(|system| path.starts_with(system))
}

/// Leaves only the last part of each absolute path outside the system's folders.
fn without_folders(text: &str) -> String {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)(^|[\s"'=,:(<]|-[IL])(/(?:[^\s/"':,()]+(?: [^\s/"':,()-][^\s/"':,()]*){0,3}/)+)(?:tmpxft_[0-9a-f]+_[0-9a-f]+-\d+_)?"#).expect("a valid pattern")
    });
    PATH.replace_all(
        text,
        |found: &Captures| if is_system(&found[2]) { found[0].to_owned() } else { found[1].to_owned() },
    )
    .into_owned()
}

/// From just before the failure's own message, without the warnings ahead of it.
fn excerpt(output: &str, marker: Option<&str>) -> String {
    let lines = output.lines().collect_vec();
    let start = marker.and_then(|marker| lines.iter().position(|line| line.contains(marker) && !line.starts_with(' ')));
    let start =
        start.map_or(lines.len().saturating_sub(OUTPUT_LINES), |at| if at < OUTPUT_LINES / 2 { 0 } else { at - 2 });
    lines[start..]
        .iter()
        .take(OUTPUT_LINES)
        .map(|line| without_folders(line).chars().take(OUTPUT_COLUMNS).collect::<String>())
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_folders() {
        let text = "In /home/a b/cuda/include/x.h:3 from /tmp/r/tmpxft_00001a_00000000-6_repro.stub.c, /usr/include/y.h: a / b";
        assert_eq!(without_folders(text), "In x.h:3 from repro.stub.c, /usr/include/y.h: a / b");
        let recipe =
            Recipe::of(Arguments::parse(["-ccbin=/home/u/my gcc/g++", "-Xlinker", "-rpath=/home/u/lib", "a.cu"]));
        assert_eq!(scrubbed_recipe(&recipe).steps[0].words(), ["-ccbin=g++", "-Xlinker", "-rpath=lib", "a.cu"]);
    }
}
