//! Rewrites a command from a user's machine for a service that has only the uploaded files and its toolkit.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Upload;
use super::admission::{PATHS, is_plain_definition, is_plain_name, whole};
use crate::nvcc::{Argument, Arguments};
use crate::syntax::Source;

const DEFINITIONS: &str = "ciccada-definitions.h";
/// They matter only for linking, or for choosing the host compiler.
const LOCAL_OPTIONS: [&str; 15] = [
    "-ccbin",
    "-L",
    "-l",
    "-Xlinker",
    "-Xarchive",
    "-arbin",
    "-shared",
    "-lib",
    "-link",
    "-cudart",
    "-cudadevrt",
    "-hls",
    "-forward-unknown-to-host-linker",
    "-frandom-seed",
    "-brief-diag",
];
/// The host compiler's options that change only its messages, the paths that it records, or linking.
const HARMLESS_HOST_OPTION: &str =
    r"-Wl,.*|-pipe|-rdynamic|-shared|-f(no-)?(color-)?diagnostics.*|-fmessage-length=.*|-f[a-z]+-prefix-map=.*";

/// Without `.`, and with `..` only at the start. Links are not followed.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() || normal.has_root() => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}

/// `place` gives the name that a path of the command has among the files, if it is there. The job's own folder is `.`.
pub(super) fn upload(mut files: Vec<Source>, step: &Arguments, place: impl Fn(&str) -> Option<String>) -> Upload {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| whole(HARMLESS_HOST_OPTION));
    let (mut kept, mut left_out, mut definitions) = (Vec::new(), Vec::new(), String::new());
    for argument in step.without_options(&["-o"]).0 {
        let (name, value) = (argument.name.as_str(), argument.value.as_str());
        match name {
            _ if LOCAL_OPTIONS.contains(&name) || HARMLESS.is_match(&argument.words[0]) => {
                left_out.push(argument.to_string())
            }
            "" if argument.is_source() => kept.push(Argument::input(&place(value).unwrap_or_else(|| value.into()))),
            "" => left_out.push(argument.to_string()),
            "-include" => kept.push(Argument::option(name, &place(value).unwrap_or_else(|| value.into()))),
            "-I" | "-isystem" => {
                for folder in value.split(',') {
                    match place(folder) {
                        Some(folder) => kept.push(Argument::option(name, &folder)),
                        None => left_out.push(format!("{name} {folder}")),
                    }
                }
            }
            "-D" if !is_plain_definition(value) => definitions += &define_lines(value),
            // nvcc takes a list in brackets as it does one in quotes.
            "-gencode" | "-code" if value.contains('"') => {
                let list = value.replace('\\', "").replacen('"', "[", 1).replacen('"', "]", 1);
                let list = if name == "-code" { list.trim_matches(['[', ']']) } else { &list };
                kept.push(Argument::option(name, list));
            }
            _ if name.starts_with("-X") => {
                let entries = argument.list().map(|entry| entry.trim_matches('\'')).filter(|entry| !entry.is_empty());
                let (harmless, others): (Vec<&str>, Vec<&str>) = entries.partition(|entry| HARMLESS.is_match(entry));
                left_out.extend(harmless.iter().map(|entry| format!("{name} {entry}")));
                kept.extend((!others.is_empty()).then(|| Argument::option(name, &others.join(","))));
            }
            _ => kept.push(argument),
        }
    }
    if !definitions.is_empty() {
        kept.insert(0, Argument::option("-include", DEFINITIONS));
        files.push(Source::new(DEFINITIONS, definitions));
    }
    let mut notes = rename_for_the_shell(&mut files, &mut kept);
    if !left_out.is_empty() {
        notes.push(format!("Left out, as the service has no use for them: {}", left_out.iter().unique().join(", ")));
    }
    Upload { files, args: Arguments(kept).words(), notes, ..Upload::default() }
}

/// nvcc puts the paths of its command into shell commands, so their files and folders get plain names. Gives notes.
fn rename_for_the_shell(files: &mut [Source], arguments: &mut [Argument]) -> Vec<String> {
    let has_path = |argument: &Argument| argument.is_input() || PATHS.contains(&argument.name.as_str());
    let paths = arguments.iter().filter(|argument| has_path(argument)).map(|argument| Path::new(&argument.value));
    let is_awkward = |path: &&Path| path.file_name().is_some_and(|name| !is_plain_name(&name.to_string_lossy()));
    let awkward: BTreeSet<PathBuf> = paths.flat_map(Path::ancestors).filter(is_awkward).map(Path::to_owned).collect();
    let rename = |name: &str| {
        let mut path = PathBuf::new();
        let rename_part = |part: &str| {
            path.push(part);
            let plain = |(at, c): (usize, char)| if c.is_ascii_alphanumeric() || c == '.' && at > 0 { c } else { '_' };
            if awkward.contains(&path) { part.char_indices().map(plain).collect() } else { part.to_owned() }
        };
        name.split('/').map(rename_part).join("/")
    };
    files.iter_mut().for_each(|file| file.name = rename(&file.name));
    for argument in arguments.iter_mut().filter(|argument| has_path(argument)) {
        let path = rename(&argument.value);
        *argument = if argument.is_input() { Argument::input(&path) } else { Argument::option(&argument.name, &path) };
    }
    let names = awkward.iter().map(|path| path.to_string_lossy());
    names.map(|name| format!("{name} is called {} in the job.", rename(&name))).collect()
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_of_definitions_is_read_as_nvcc_reads_it() {
        let lines = super::define_lines(r#"A=1\,2,B,C="x,y""#);
        assert_eq!(lines, "#define A 1,2\n#define B 1\n#define C \"x,y\"\n");
    }
}
