//! Finds the generated lines that a later stage refused.

use std::path::Path;

use itertools::Itertools;

use super::outputs::file_name;
use super::read_text;
use crate::process::intermediates;
use crate::verdict::diagnostics;

const MOST_LINES: usize = 6;
const MOST_COLUMNS: usize = 600;

/// `folder` holds the intermediate files of the run that printed `output`.
pub(super) fn refused_lines(folder: &Path, output: &str) -> Option<String> {
    let error = diagnostics(output).into_iter().find(|found| found.is_error)?;
    let read = |ending: &str| read_text(intermediates(folder, ending).first()?).ok();
    let lines = if [".ptx", ".stub.c"].iter().any(|ending| error.file.ends_with(ending)) {
        vec![read(file_name(&error.file))?.lines().nth(error.line.checked_sub(1)?)?.to_owned()]
    } else {
        // The front end gives its output the places of the source, so the host compiler quotes the source.
        lines_marked_as(&read(".cudafe1.cpp")?, &error.file, error.line)
    };
    let shown = lines.iter().take(MOST_LINES).map(|line| line.trim().chars().take(MOST_COLUMNS).collect::<String>());
    Some(shown.format("\n").to_string()).filter(|text| !text.is_empty())
}

fn lines_marked_as(text: &str, file: &str, wanted: usize) -> Vec<String> {
    let (mut is_in_file, mut number, mut found) = (false, 0, Vec::new());
    for line in text.lines() {
        let mut words = line.strip_prefix("#line ").or(line.strip_prefix("# ")).unwrap_or_default().split('"');
        if let Some(marked) = words.next().and_then(|digits| digits.trim().parse().ok()) {
            is_in_file = words.next().map_or(is_in_file, |name| name == file);
            number = marked;
            continue;
        }
        if is_in_file && number == wanted && !line.starts_with('#') && !line.trim().is_empty() {
            found.push(line.to_owned());
        }
        number += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_of_the_source_may_have_become_several() {
        let text = "# 1 \"a.h\" 3\nint a;\nint b;\n# 1 \"a.cu\"\nint c;\nint d;\n#line 2\nint e;\nint f;\n";
        assert_eq!(super::lines_marked_as(text, "a.cu", 2), ["int d;", "int e;"]);
    }
}
