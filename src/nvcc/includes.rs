//! Puts the text of a source's headers into it, but for the standard ones that come with any compiler.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::outputs::{file_name, without_host_outputs};
use super::read_text;
use crate::process::{Process, Runner, Workspace};
use crate::syntax::{Preprocessed, Token};
use crate::verdict::Stage;

static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^# \d+ "(.*)"( [12])?"#).expect("a valid pattern"));
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[ \t]*#[ \t]*include(?:_next)?[ \t]*(<[^>\n]*>|"[^"\n]*")"#).expect("a valid pattern")
});
/// The headers of the C and C++ libraries, of the compiler and of the kernel.
static STANDARD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"/c\+\+/|/lib(64)?/(gcc|clang)/|/usr/include/([\w-]+-linux-\w+/)?((sys|bits|gnu|asm|linux|arpa|net\w*)/.*|[^/]*)$")
        .expect("a valid pattern")
});

/// The names after `#include "`.
pub fn quoted_includes(text: &str) -> impl Iterator<Item = &str> {
    INCLUDE.captures_iter(text).filter_map(|found| found.get(1)?.as_str().strip_prefix('"')?.strip_suffix('"'))
}

pub fn has_includes(text: &str) -> bool {
    INCLUDE.is_match(text)
}

/// `source` as this call of gcc or clang sees it in `folder`.
///
/// `None` if the command is no such call, or if all the headers that it reads are standard or in that folder.
pub fn with_headers(runner: &Runner, command: &[String], source: &str, folder: &Path) -> Result<Option<Vec<Token>>> {
    let is_driver = |name: &str| Stage::of_tool(name) == Some(Stage::Host) && !name.starts_with("cc1");
    let is_source = |word: &str| !word.starts_with('-') && file_name(word) == file_name(source);
    if !command.first().is_some_and(|program| is_driver(file_name(program)))
        || command.iter().any(|word| word == "-cc1")
        || !command.iter().any(|word| is_source(word))
    {
        return Ok(None);
    }
    let is_other_input = |word: &str| {
        let ends = [".c", ".cc", ".cpp", ".cxx", ".cu", ".o", ".a"];
        !word.starts_with('-') && ends.iter().any(|end| word.ends_with(end)) || is_source(word)
    };
    let workspace = Workspace::new()?;
    let output = workspace.path().join("preprocessed");
    let words = without_host_outputs(command).into_iter().filter(|word| !is_other_input(word) && *word != "-P");
    let argv: Vec<String> =
        words.chain(["-E", "-dI", source, "-o", &output.to_string_lossy()]).map(String::from).collect();
    if runner.run(&Process { cwd: folder.to_owned(), ..Process::new(argv, workspace.path()) })?.status != 0 {
        return Ok(None);
    }
    let text = without_standard_headers(&read_text(&output)?);
    Ok(text.map(|text| Preprocessed::parse(&text, |file| file.starts_with('/')).body))
}

/// From the preprocessor's output under `-dI`, in which each `#include` line comes before the header's text.
fn without_standard_headers(text: &str) -> Option<String> {
    let entered = |line| MARKER.captures(line).filter(|found| found.get(2).is_some_and(|flag| flag.as_str() == " 1"));
    let toolkit = text.lines().find_map(|line| Some(entered(line)?[1].strip_suffix("cuda_runtime.h")?.to_owned()));
    let is_standard =
        |path: &str| STANDARD.is_match(path) || toolkit.as_ref().is_some_and(|root| path.starts_with(root));
    let (mut kept, mut standard, mut is_from_elsewhere) = (String::new(), Vec::<String>::new(), false);
    // How many files are open inside one whose text is left out, itself included.
    let mut depth = 0;
    let (mut pending, mut is_in_source) = (None::<&str>, false);
    for line in text.lines().chain(["#end"]) {
        let marker = MARKER.captures(line);
        let (path, flag) =
            marker.as_ref().map_or(("", ""), |found| (&found[1], found.get(2).map_or("", |flag| flag.as_str())));
        if flag == " 1" {
            standard.extend(is_standard(path).then(|| path.to_owned()));
            // What the command line includes, it will include again.
            if depth > 0 || is_standard(path) || !is_in_source {
                let include = pending.take().filter(|_| depth == 0 && is_in_source);
                kept.extend(include.map(|name| format!("#include {name}\n")));
                depth += 1;
                continue;
            }
            pending = None;
            is_from_elsewhere |= path.starts_with('/');
        } else if depth > 0 {
            depth -= usize::from(flag == " 2");
            is_in_source |= depth == 0 && !path.starts_with('<');
            continue;
        } else if marker.is_some() {
            is_in_source = !path.starts_with('<');
        } else if !line.trim().is_empty() {
            // An include guard has kept the header from being read again.
            let is_known =
                |name: &&str| standard.iter().any(|path| path.ends_with(&format!("/{}", &name[1..name.len() - 1])));
            let skipped = pending.take().filter(|name| name.starts_with('<') && is_in_source).filter(is_known);
            kept.extend(skipped.map(|name| format!("#include {name}\n")));
            pending = INCLUDE.captures(line).and_then(|found| Some(found.get(1)?.as_str()));
            if pending.is_some() || line == "#end" {
                continue;
            }
        }
        kept.extend([line, "\n"]);
    }
    is_from_elsewhere.then_some(kept)
}
