//! A command as it stands in a user's build log.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use serde::Deserialize;

use super::text::check_size;
use super::{Argument, Arguments, check_typography, read_text};

const MAX_OPTIONS_FILE_DEPTH: usize = 16;
/// They write files beside the user's, print the plan, or make the order of stages vary.
const SIDE_EFFECTS: [&str; 18] = [
    "-MD",
    "-MMD",
    "-MF",
    "-MT",
    "-MP",
    "-keep",
    "-keep-dir",
    "-save-temps",
    "-objtemp",
    "-odir",
    "-time",
    "-fdevice-time-trace",
    "-t",
    "-v",
    "-dryrun",
    "-clean",
    "-run",
    "-run-args",
];
/// The same for the options that nvcc passes on, by how they start.
const FORWARDED_SIDE_EFFECTS: [&str; 12] = [
    "-MD",
    "-MMD",
    "-MF",
    "-MP",
    "-MT",
    "-MQ",
    "-save-temps",
    "-fdump-",
    "-Map",
    "-Wp,-M",
    "--dependency-file",
    "-ftime-trace",
];
/// Of those, the ones whose operand is the next entry.
const WITH_OPERAND: [&str; 5] = ["-MF", "-MT", "-MQ", "-Map", "--dependency-file"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UserCommand {
    /// As written: a path, or a bare name.
    pub nvcc: String,
    pub cwd: PathBuf,
    /// One for each nvcc call in a chain joined by `&&`.
    pub steps: Vec<Arguments>,
    /// What follows the last of them.
    pub run: Option<Vec<String>>,
}

impl UserCommand {
    pub fn parse(words: &[String], cwd: &Path) -> Result<Self> {
        let words = match words {
            [line] if line.contains(' ') => split(line)?,
            _ => words.to_vec(),
        };
        let is_path = |word: &&String| cwd.join(word).exists() || word.starts_with("-I");
        for word in words.iter().filter(|word| !is_path(word)) {
            check_typography(word).with_context(|| format!("in `{word}`"))?;
        }
        let mut command = Self { nvcc: String::new(), cwd: cwd.to_owned(), steps: Vec::new(), run: None };
        for part in words.split(|word| word == "&&" || word == ";").filter(|part| !part.is_empty() && *part != [":"]) {
            let is_nvcc = |word: &String| {
                !word.contains('=')
                    && Path::new(word).file_name().is_some_and(|name| name.to_string_lossy().starts_with("nvcc"))
            };
            match (part, part.iter().position(is_nvcc)) {
                ([cd, folder], _) if cd == "cd" && command.steps.is_empty() => command.cwd = command.cwd.join(folder),
                (_, Some(at)) => {
                    command.nvcc = part[at].clone();
                    command.steps.push(nvcc_arguments(&part[..at], &part[at + 1..], &command.cwd)?);
                }
                _ if command.steps.is_empty() => {
                    bail!("`{}` does not call nvcc; for another compiler, use minimize --test", part.join(" "))
                }
                _ => command.run = Some(part.to_vec()),
            }
        }
        ensure!(!command.steps.is_empty(), "no command follows `--`");
        ensure!(command.cwd.is_dir(), "the command's folder {} does not exist", command.cwd.display());
        command.sources().try_for_each(|source| check_size(&source))?;
        ensure!(
            command.steps.iter().all(|step| step.0.iter().any(Argument::is_input)),
            "the command names no input file"
        );
        Ok(command)
    }

    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        self.steps.iter().flat_map(Arguments::sources).map(|source| self.cwd.join(source))
    }

    /// The entry for `file` in a compile_commands.json.
    pub fn from_database(database: &Path, file: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Entry {
            directory: PathBuf,
            file: PathBuf,
            command: Option<String>,
            arguments: Option<Vec<String>>,
        }
        let database = if database.is_dir() { database.join("compile_commands.json") } else { database.to_owned() };
        let entries: Vec<Entry> = serde_json::from_str(&read_text(&database)?)
            .with_context(|| format!("{} is no compilation database", database.display()))?;
        let wanted = file.canonicalize().with_context(|| format!("cannot read {}", file.display()))?;
        let base = std::path::absolute(&database)?.with_file_name("");
        let is_wanted = |entry: &Entry| {
            base.join(&entry.directory).join(&entry.file).canonicalize().is_ok_and(|path| path == wanted)
        };
        let entry = entries
            .into_iter()
            .find(is_wanted)
            .with_context(|| format!("{} has no entry for {}", database.display(), file.display()))?;
        let words = entry.arguments.map_or_else(|| split(&entry.command.unwrap_or_default()), Ok)?;
        Self::parse(&words, &base.join(entry.directory))
    }
}

fn split(line: &str) -> Result<Vec<String>> {
    shlex::split(&line.replace('\r', "")).with_context(|| format!("a quote is not closed in `{line}`"))
}

/// `prefix` holds launchers such as ccache, which are dropped, and assignments.
fn nvcc_arguments(prefix: &[String], words: &[String], cwd: &Path) -> Result<Arguments> {
    // nvcc cuts a variable at the spaces outside double quotes, and removes no quote or backslash.
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|\S)+"#).expect("a valid pattern"));
    let assigned = |name: &str| prefix.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    let variable = |name: &str| {
        let text = assigned(name).map_or_else(|| std::env::var(name).unwrap_or_default(), String::from);
        WORD.find_iter(&text).map(|word| word.as_str().to_owned()).collect_vec()
    };
    let words = [variable("NVCC_PREPEND_FLAGS"), words.to_vec(), variable("NVCC_APPEND_FLAGS")].concat();
    let arguments = with_options_files(Arguments::parse(words), cwd, 0)?;
    Ok(without_side_effects(&arguments.with_default_host(assigned("NVCC_CCBIN"))))
}

fn without_side_effects(arguments: &Arguments) -> Arguments {
    let writes = |entry: &str| FORWARDED_SIDE_EFFECTS.iter().any(|start| entry.starts_with(start));
    let mut is_operand = false;
    let mut is_harmless =
        |entry: &&str| !std::mem::replace(&mut is_operand, WITH_OPERAND.contains(entry)) && !writes(entry);
    let harmless = |argument: Argument| {
        if !argument.name.starts_with("-X") {
            let is_for_linker = argument.name.starts_with("-Wl") && argument.name.split(',').any(writes);
            return (!writes(&argument.name) && !is_for_linker).then_some(argument);
        }
        // gcc's own lists, as in `-Wp,-MD,file`, reach it only with escaped commas.
        if argument.value.contains("\\,") {
            return (!argument.list().any(writes)).then(|| argument.clone());
        }
        let kept = argument.list().filter(&mut is_harmless).collect_vec();
        match kept.len() {
            count if count == argument.list().count() => Some(argument.clone()),
            0 => None,
            _ => Some(Argument::option(&argument.name, &kept.join(","))),
        }
    };
    Arguments(arguments.without_options(&SIDE_EFFECTS).0.into_iter().filter_map(harmless).collect())
}

fn with_options_files(arguments: Arguments, cwd: &Path, depth: usize) -> Result<Arguments> {
    ensure!(
        depth <= MAX_OPTIONS_FILE_DEPTH,
        "options files include each other more than {MAX_OPTIONS_FILE_DEPTH} deep"
    );
    let mut expanded = Vec::new();
    for argument in arguments.0 {
        if argument.name != "-optf" {
            expanded.push(argument);
            continue;
        }
        for file in argument.value.split(',') {
            // nvcc reads the file as a shell would, but for the single quote, which is text.
            let words = split(&read_text(&cwd.join(file))?.replace('\'', "\0"))?;
            let words = words.iter().map(|word| word.replace('\0', "'"));
            expanded.extend(with_options_files(Arguments::parse(words), cwd, depth + 1)?.0);
        }
    }
    Ok(Arguments(expanded))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<UserCommand> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("a b.cu"), "")?;
        std::fs::write(folder.path().join("flags.rsp"), "\u{feff}-I\"my inc\"\r\n-DX='x'\r\n")?;
        std::fs::write(folder.path().join("loop.rsp"), "-optf loop.rsp")?;
        UserCommand::parse(&[line.to_owned()], folder.path())
    }

    #[test]
    fn a_build_log_line_loses_its_launcher_and_side_effects() {
        let line = "cd . && NVCC_APPEND_FLAGS=-G ccache /t/bin/nvcc --options-file flags.rsp -MD -MT a.o -MF a.d -Xcompiler=-MMD --threads 4 -c 'a b.cu' -o a.o";
        let command = parse(line).unwrap();
        assert_eq!(command.nvcc, "/t/bin/nvcc");
        assert_eq!(command.steps[0].words(), ["-Imy inc", "-DX='x'", "-c", "a b.cu", "-o", "a.o", "-G"]);
    }

    #[test]
    fn a_forwarded_list_loses_only_what_writes_files() {
        let line = "NVCC_CCBIN=g++-12 nvcc -Xcompiler=-fopenmp,-MMD,-MF,a.d,-Wall -Xcompiler -MT -Xcompiler a.o -Xcompiler -MP 'a b.cu'";
        assert_eq!(parse(line).unwrap().steps[0].words(), ["-Xcompiler", "-fopenmp,-Wall", "-ccbin=g++-12", "a b.cu"]);
    }

    #[test]
    fn errors_name_their_cause() {
        for (line, cause) in [
            ("nvcc –c 'a b.cu'", "typographic"),
            ("nvcc -c missing.cu", "missing.cu"),
            ("g++ -c a.cpp", "does not call nvcc"),
            ("nvcc -optf loop.rsp", "include each other"),
            ("nvcc -c 'a b.cu", "quote is not closed"),
        ] {
            assert!(format!("{:#}", parse(line).unwrap_err()).contains(cause), "{line}");
        }
    }
}
