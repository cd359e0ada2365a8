//! A recipe as a person or a script types it.

use anyhow::Result;

use super::{Recipe, nvrtc};

/// The words as a shell reads them back.
pub fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<String> {
    let is_plain = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=+,./:".contains(&byte))
    };
    let quote = |word: &str| Ok(if is_plain(word) { word.to_owned() } else { shlex::try_quote(word)?.into_owned() });
    Ok(words.into_iter().map(|word| quote(word.as_ref())).collect::<Result<Vec<_>>>()?.join(" "))
}

/// The recipe as shell commands, with `nvcc` for the compiler. The last is the one that fails.
pub fn shell_lines(recipe: &Recipe, nvcc: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for step in &recipe.steps {
        if recipe.nvrtc {
            lines.push(format!("c++ {0}.cpp -ldl -o {0}", nvrtc::TOOL));
            // Debian keeps its libraries one folder further down.
            let library = format!(
                r#""$(find "$(dirname "$(command -v {nvcc})")"/../lib*/ -maxdepth 2 -name 'libnvrtc.so.*' | head -n 1)""#
            );
            lines.push(format!("./{} {library} {}", nvrtc::TOOL, quoted(nvrtc::arguments(step))?));
        } else {
            lines.push(format!("{nvcc} {}", quoted(step.words())?));
        }
    }
    if let Some(run) = &recipe.run {
        // The shell would take an assignment in quotes for a command.
        let has_assignments = !Recipe::split_assignments(run).0.is_empty();
        let launcher = match recipe.steps.len() {
            2.. => "env LD_LIBRARY_PATH=. ",
            _ if has_assignments => "env ",
            _ => "",
        };
        lines.push(format!("{launcher}{}", quoted(run)?));
    }
    Ok(lines)
}
