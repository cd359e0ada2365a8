//! Gathers a user's sources and own headers for a service that has nothing but the toolkit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;

use super::Upload;
use super::admission::is_plain_definition;
use crate::nvcc::{Argument, Arguments, UserCommand, read_text};
use crate::syntax::Source;
use crate::toolkit::BuildId;

const DEFINITIONS: &str = "ciccada-definitions.h";
/// They name things on this machine, and matter only for linking or for choosing the host compiler.
const LOCAL_OPTIONS: [&str; 6] = ["-o", "-ccbin", "-L", "-l", "-Xlinker", "-shared"];

impl Upload {
    /// Follows `#include` lines by their text, so this machine needs no toolkit.
    pub fn gather(command: &UserCommand, toolkit: Option<BuildId>) -> Result<Self> {
        let [step] = &command.steps[..] else { anyhow::bail!("a submission is one call of nvcc") };
        ensure!(command.run.is_none(), "a service runs no programs; use `ciccada minimize --run` here");
        let resolve = |path: &str| command.cwd.join(path).canonicalize().ok();
        let is_own = |folder: &PathBuf| {
            !folder.starts_with("/usr/include")
                && !folder.ancestors().take(3).any(|above| above.join("cuda_runtime.h").exists())
        };
        let searched = step.0.iter().filter(|argument| ["-I", "-isystem"].contains(&argument.name.as_str()));
        let folders =
            searched.flat_map(|argument| argument.value.split(',')).filter_map(resolve).filter(is_own).collect_vec();
        let find = |name: &str, beside: &Path| {
            [beside]
                .into_iter()
                .chain(folders.iter().map(PathBuf::as_path))
                .map(|folder| folder.join(name))
                .find(|path| path.is_file())?
                .canonicalize()
                .ok()
        };

        let roots = step.0.iter().filter(|argument| argument.is_source() || argument.name == "-include");
        let mut pending = roots.filter_map(|argument| find(&argument.value, &command.cwd)).collect_vec();
        let mut files = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if files.insert(path.clone()) {
                pending.extend(included_names(&read_text(&path)?).filter_map(|name| find(name, path.parent()?)));
            }
        }
        let used = folders.iter().filter(|folder| files.iter().any(|file| file.starts_with(folder)));
        let places = files.iter().filter_map(|file| file.parent()).chain(used.map(PathBuf::as_path)).collect_vec();
        let base = places
            .first()
            .and_then(|first| first.ancestors().find(|above| places.iter().all(|place| place.starts_with(above))))
            .context("the command names no source")?;
        let relative = |path: &Path| {
            path.strip_prefix(base)
                .ok()
                .map(|rest| if rest.as_os_str().is_empty() { ".".into() } else { rest.to_string_lossy().into_owned() })
        };

        let (mut arguments, mut definitions) = (Vec::new(), String::new());
        for argument in step.without_options(&LOCAL_OPTIONS).0 {
            match argument.name.as_str() {
                "" if argument.is_source() => arguments.extend(
                    resolve(&argument.value).and_then(|path| relative(&path)).map(|path| Argument::input(&path)),
                ),
                "" => {}
                "-include" => arguments.push(Argument::option(
                    "-include",
                    &find(&argument.value, &command.cwd).and_then(|path| relative(&path)).unwrap_or(argument.value),
                )),
                "-I" | "-isystem" => {
                    let kept = argument
                        .value
                        .split(',')
                        .filter_map(resolve)
                        .filter(|folder| places.contains(&folder.as_path()));
                    arguments.extend(
                        kept.filter_map(|folder| relative(&folder))
                            .map(|folder| Argument::option(&argument.name, &folder)),
                    );
                }
                "-D" if !is_plain_definition(&argument.value) => definitions += &define_lines(&argument.value),
                _ => arguments.push(argument),
            }
        }
        let mut sources: Vec<Source> = files
            .iter()
            .map(|file| anyhow::Ok(Source::new(relative(file).unwrap_or_default(), read_text(file)?)))
            .try_collect()?;
        if !definitions.is_empty() {
            arguments.insert(0, Argument::option("-include", DEFINITIONS));
            sources.push(Source::new(DEFINITIONS, definitions));
        }
        Ok(Self { files: sources, args: Arguments(arguments).words(), toolkit })
    }
}

/// nvcc reads the value of `-D` as a list, unless a comma is escaped or in double quotes.
fn define_lines(list: &str) -> String {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:\\,|"[^"]*"|[^,])+"#).expect("a valid pattern"));
    let line = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap_or((entry, "1"));
        format!("#define {name} {value}\n").replace("\\,", ",")
    };
    ENTRY.find_iter(list).map(|entry| line(entry.as_str())).collect()
}

fn included_names(text: &str) -> impl Iterator<Item = &str> {
    let operands =
        text.lines().filter_map(|line| line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include"));
    operands
        .filter_map(|operand| operand.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next())
        .filter(|name| !name.starts_with('/'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_of_definitions_is_read_as_nvcc_reads_it() {
        let lines = super::define_lines(r#"A=1\,2,B,C="x,y""#);
        assert_eq!(lines, "#define A 1,2\n#define B 1\n#define C \"x,y\"\n");
    }
}
