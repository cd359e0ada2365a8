//! A command as it stands in a user's build log.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;

use super::call::{Call, CommandLine, Compiler};
use super::folder::NamedPaths;
use super::log::Log;
use super::outputs::without_side_effects;
use super::shell::Environment;
use super::text::check_size;
use super::translate::ptxas_arguments;
use super::{Argument, Arguments, check_typography, read_text};
use crate::process::Workspace;

const MAX_OPTIONS_FILE_DEPTH: usize = 16;

/// What a user's command calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tool {
    /// As written: a path, or a bare name.
    Nvcc(String),
    /// Likewise. The steps have nvcc call it.
    Ptxas(String),
    Nvrtc,
}

pub struct UserCommand {
    pub tool: Tool,
    pub cwd: PathBuf,
    /// One for each nvcc call in a chain joined by `&&`.
    pub steps: Vec<Arguments>,
    /// What follows the last of them.
    pub run: Option<Vec<String>>,
    /// Holds the sources that were made for it.
    pub workspace: Option<Workspace>,
}

/// The nvcc calls in a pasted command, or those that failed in the text of a build log.
///
/// It reads no file and no variable, and runs nothing, so the text may be anybody's. Paths stay as they are written,
/// and options files stay `-optf` options. Options that only write files beside the output are left out.
pub fn read_steps(text: &str) -> Result<Vec<Arguments>> {
    let log = Log::parse(text, &|_| None);
    let calls = match log.failures.first().filter(|step| !step.calls.is_empty()) {
        Some(failed) => failed.calls.clone(),
        None if !log.commands.is_empty() => log.commands.into_iter().flat_map(|command| command.calls).collect(),
        None if text.trim().contains('\n') => bail!("the text shows no call of nvcc; paste the command that failed"),
        None => CommandLine::parse(text, &|_| None)?.calls,
    };
    let step = |call: &Call| {
        call.words.iter().try_for_each(|word| check_typography(word).with_context(|| format!("in `{word}`")))?;
        Ok(finished(&nvcc_arguments(call, &|_| None)?, call))
    };
    calls.iter().map(step).collect()
}

impl UserCommand {
    /// From one word that is a line of shell, or from several that have been through a shell.
    pub fn parse(words: &[String], cwd: &Path) -> Result<Self> {
        let line = match words {
            [line] if line.contains(' ') => CommandLine::parse(line, &own_variable)?,
            _ => CommandLine::of_words(words)?,
        };
        Self::of(line, cwd)
    }

    /// One kernel for NVRTC, with NVRTC's own options.
    pub fn for_nvrtc(file: &Path, options: &[String], cwd: &Path) -> Result<Self> {
        check_size(&cwd.join(file))?;
        let options = match options {
            [line] if line.contains(" -") => split(line)?,
            _ => options.to_vec(),
        };
        let arguments = Arguments::parse(options);
        if let Some(word) = arguments.0.iter().find(|argument| argument.is_input()) {
            bail!("`{word}` is no option; with --nvrtc, only NVRTC's options follow `--`");
        }
        let file = Path::new(".").join(file);
        let mode = if arguments.has("-optix-ir") { "-optix-ir" } else { "-cubin" };
        let mut step = without_side_effects(&arguments).with_mode(mode);
        step.0.push(Argument::input(file.to_str().context("the file's name is not UTF-8")?));
        Ok(Self { tool: Tool::Nvrtc, cwd: cwd.to_owned(), steps: vec![step], run: None, workspace: None })
    }

    /// For a line that starts in `start`.
    pub(super) fn of(line: CommandLine, start: &Path) -> Result<Self> {
        let cwd = start.join(&line.calls.last().context("there is no command")?.folder).components().collect();
        let mut command = Self { tool: Tool::Nvrtc, cwd, steps: Vec::new(), run: line.run, workspace: None };
        for call in &line.calls {
            let folder = start.join(&call.folder);
            ensure!(folder.is_dir(), "the command's folder {} does not exist", folder.display());
            call.check_expanded()?;
            let is_path = |word: &&String| folder.join(word).exists() || word.starts_with("-I");
            for word in call.words.iter().filter(|word| !is_path(word)) {
                check_typography(word).with_context(|| format!("in `{word}`"))?;
            }
        }
        NamedPaths::of(&line.calls).check(start)?;
        for call in line.calls {
            let folder = start.join(&call.folder);
            let call = call.translated(&folder, &mut command.workspace)?;
            let step = finished(
                &with_options_files(nvcc_arguments(&call, &own_variable)?, &|file| read_text(&folder.join(file)), 0)?,
                &call,
            );
            command.steps.push(if folder == command.cwd { step } else { step.rebased(&folder) });
            command.tool =
                if call.compiler == Compiler::Ptxas { Tool::Ptxas(call.program) } else { Tool::Nvcc(call.program) };
        }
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
}

fn split(line: &str) -> Result<Vec<String>> {
    shlex::split(&line.replace('\r', "")).with_context(|| format!("a quote is not closed in `{line}`"))
}

pub(super) fn own_variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn nvcc_arguments(call: &Call, environment: Environment) -> Result<Arguments> {
    // nvcc cuts a variable at the spaces outside double quotes, and removes no quote or backslash.
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|\S)+"#).expect("a valid pattern"));
    let variable = |name: &str| {
        let text = call.variable(name).map(String::from).or_else(|| environment(name)).unwrap_or_default();
        WORD.find_iter(&text).map(|word| word.as_str().to_owned()).collect_vec()
    };
    call.check_expanded()?;
    match call.compiler {
        Compiler::Nvcc => {}
        Compiler::Ptxas => return ptxas_arguments(&call.words),
        Compiler::Wrapper => bail!("add --show to the call of nvcc_wrapper, and paste the nvcc command that it prints"),
        Compiler::Clang => {
            bail!("have clang keep its PTX with -save-temps -v, and paste the ptxas command that it prints")
        }
    }
    Ok(Arguments::parse([variable("NVCC_PREPEND_FLAGS"), call.words.clone(), variable("NVCC_APPEND_FLAGS")].concat()))
}

fn finished(arguments: &Arguments, call: &Call) -> Arguments {
    // nvcc knows no `-isystemDIR`. At most it passes that on, to the same effect as its own option.
    let respelled = |argument: &Argument| match argument.name.strip_prefix("-isystem") {
        Some(folder) if !folder.is_empty() && !folder.starts_with('-') => Argument::option("-isystem", folder),
        _ => argument.clone(),
    };
    let arguments = Arguments(arguments.0.iter().map(respelled).collect());
    without_side_effects(&arguments.with_default_host(call.variable("NVCC_CCBIN")))
}

/// `read` gives the text of an options file.
pub fn with_options_files(
    arguments: Arguments,
    read: &dyn Fn(&str) -> Result<String>,
    depth: usize,
) -> Result<Arguments> {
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
            let words = split(&read(file)?.replace('\'', "\0"))?;
            let words = words.iter().map(|word| word.replace('\0', "'"));
            expanded.extend(with_options_files(Arguments::parse(words), read, depth + 1)?.0);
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
        assert_eq!(command.tool, Tool::Nvcc("/t/bin/nvcc".into()));
        assert_eq!(command.steps[0].words(), ["-Imy inc", "-DX='x'", "-c", "a b.cu", "-o", "a.o", "-G"]);
    }

    #[test]
    fn a_forwarded_list_loses_only_what_writes_files() {
        let line = "NVCC_CCBIN=g++-12 nvcc -Xcompiler=-fopenmp,-MMD,-MF,a.d,-Wall -Xcompiler -MT -Xcompiler a.o -Xcompiler -MP 'a b.cu'";
        assert_eq!(parse(line).unwrap().steps[0].words(), ["-Xcompiler", "-fopenmp,-Wall", "-ccbin=g++-12", "a b.cu"]);
    }

    #[test]
    fn pasted_text_is_read_without_its_files() {
        for text in [
            "cd /gone; time /no/bin/nvcc -c \\\r\n  -optf a.rsp 'a b.cu' -MD 2>&1 | tee log",
            "me@box:~/x$ nvcc -c -optf a.rsp a\\ b.cu\nnvcc error   : 'cicc' died due to signal 11\nit's a.cu\n",
            "[1/2] nvcc -c ok.cu\n\x1b[31mFAILED: \x1b[0ma.o \nccache nvcc -c -optf a.rsp \"a b.cu\"\nAborted\n",
            "nvcc -c -optf a.rsp 'a b.cu'\nnvcc -c ok.cu\nmake: *** [Makefile:3: a b.o] Error 139\n",
        ] {
            let steps = read_steps(text).unwrap().iter().map(Arguments::words).collect_vec();
            assert_eq!(steps, [["-c", "-optf", "a.rsp", "a b.cu"]], "{text}");
        }
        assert!(read_steps("nvcc -I$HOME a.cu").unwrap_err().to_string().contains("$HOME"));
    }

    #[test]
    fn errors_name_their_cause() {
        for (line, cause) in [
            ("nvcc –c 'a b.cu'", "typographic"),
            ("nvcc -c missing.cu", "missing.cu"),
            ("cd inc; nvcc -c 'a b.cu'", "does not exist"),
            ("nvcc -c $(ls)", "only your shell can expand"),
            ("g++ -c a.cpp", "does not call nvcc"),
            ("nvcc -optf loop.rsp", "include each other"),
            ("nvcc -c 'a b.cu", "quote is not closed"),
        ] {
            assert!(format!("{:#}", parse(line).err().unwrap()).contains(cause), "{line}");
        }
    }
}
