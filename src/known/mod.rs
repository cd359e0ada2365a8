//! The catalogue of known bugs, from `corpus/known/`. An entry is a case and its options. It has no signature, since
//! that changes with each build: it gets one by being compiled with the toolkit at hand.

mod entry;
mod matching;
mod page;
mod releases;
mod replay;

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use itertools::Itertools;

pub use entry::{KnownBug, Workaround};
pub use matching::Matcher;
pub use page::page;
pub use releases::Releases;
pub use replay::Status;

use crate::generate::CorpusFile;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/corpus/known");

/// By stage, and then by name.
pub fn catalogue() -> &'static [KnownBug] {
    static ALL: LazyLock<Vec<KnownBug>> = LazyLock::new(|| {
        let bugs = FILES.files().map(|file| {
            KnownBug::parse(file.path(), &String::from_utf8_lossy(file.contents())).expect("a well-formed catalogue")
        });
        bugs.sorted_by_key(|bug| (bug.stage, bug.name.clone())).collect()
    });
    &ALL
}

pub fn named(name: &str) -> Option<&'static KnownBug> {
    catalogue().iter().find(|bug| bug.name == name)
}

/// The cases that are worth mutating: CUDA C++ that fails quickly, and with nothing to run.
pub fn seeds() -> impl Iterator<Item = CorpusFile> {
    let is_seed = |bug: &&KnownBug| bug.source.name.ends_with(".cu") && !bug.kind.is_exhaustion() && !bug.is_run();
    catalogue().iter().filter(is_seed).map(|bug| CorpusFile {
        text: bug.source.text.clone(),
        flags: bug.arguments().without(|argument| argument.is_mode()),
    })
}
