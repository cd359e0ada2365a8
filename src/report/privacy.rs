//! Takes out of a report whatever tells of the machine or its user.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::compile::{Argument, Arguments, Recipe};
use crate::triage::Analysis;

const OUTPUT_LINES: usize = 30;
const OUTPUT_COLUMNS: usize = 300;

pub fn scrubbed(analysis: &Analysis) -> Analysis {
    let mut analysis = analysis.clone();
    analysis.output = excerpt(&analysis.output, analysis.failure.marker.as_deref());
    analysis.case.recipe = scrubbed_recipe(&analysis.case.recipe);
    analysis.control.iter_mut().for_each(|control| control.recipe = scrubbed_recipe(&control.recipe));
    let changes = analysis.trials.iter_mut().map(|trial| &mut trial.change);
    for text in analysis.culprit_flags.iter_mut().chain(changes).chain([&mut analysis.host_compiler]) {
        *text = without_folders(text);
    }
    // It quotes the user's own file, so it is for their terminal only.
    analysis.difference = None;
    analysis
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
