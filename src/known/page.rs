//! `docs/bugs.md`.

use itertools::Itertools;

use super::{KnownBug, catalogue};

const OPENING: &str = "# Known bugs

This page is written by `ciccada catalogue page` from the [catalogue](catalogue.md) in `corpus/known/`.
`ciccada known --toolkit T` says which of these bugs a toolkit has.

Each title leads to the case, whose first lines give its options. Cases that look like one bug are listed once; that
grouping is model-labelled. A release that is in neither column was not tried, or could not compile the case. The host
compiler was g++ 12, and wrong code was seen on an H100.
";
const COLUMNS: &str = "| bug | input | fails on | works on | workaround |\n| --- | --- | --- | --- | --- |";

pub fn page() -> String {
    let heading = |bug: &KnownBug| match bug.is_run() {
        true => "Wrong code".to_owned(),
        false => format!("Stage {}", bug.stage),
    };
    let sections = catalogue().iter().sorted_by_key(|bug| bug.is_run()).chunk_by(|bug| heading(bug));
    let tables =
        sections.into_iter().map(|(name, bugs)| format!("\n## {name}\n\n{COLUMNS}\n{}\n", bugs.map(row).join("\n")));
    OPENING.to_owned() + &tables.collect::<String>()
}

fn row(bug: &KnownBug) -> String {
    let (releases, advice) = (bug.releases(), bug.workaround.as_ref().map_or("", |workaround| &workaround.advice));
    format!(
        "| [{}](../corpus/known/{}) | {} | {} | {} | {} |",
        escaped(&if bug.is_run() { bug.full_title() } else { bug.title.clone() }),
        bug.file_name(),
        bug.input,
        releases.failing(),
        releases.working(),
        escaped(advice)
    )
}

/// A word that Markdown would read as markup becomes code.
fn escaped(text: &str) -> String {
    let is_markup = |word: &str| word.contains("__") || word.contains(['*', '[', ']', '<', '|']);
    let words = text.split(' ').map(|word| {
        let bare = word.trim_end_matches([',', '.']);
        match is_markup(bare) && !bare.contains('`') {
            true => format!("`{}`{}", bare.replace('|', "\\|"), &word[bare.len()..]),
            false => word.to_owned(),
        }
    });
    words.collect_vec().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_in_the_docs_is_current() {
        let written = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/bugs.md")).unwrap();
        assert!(written == super::page(), "run `cargo run -- catalogue page > docs/bugs.md`");
    }
}
