//! The nvcc command that does what a call of ptxas, of clang or of Kokkos's nvcc_wrapper does.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::call::{Call, CommandLine, Compiler};
use super::outputs::without_host_outputs;
use super::{Argument, Arguments};
use crate::process::{Process, Runner, Workspace};
use crate::toolkit::{Arch, BuildId};

/// The only variables of a line that are passed to nvcc_wrapper. Others can make a shell run anything.
const WRAPPER_VARIABLES: [&str; 2] = ["NVCC_WRAPPER_DEFAULT_COMPILER", "CUDA_ROOT"];

/// ptxas reads its options as nvcc does, and nvcc hands a `.ptx` file straight to it.
pub fn ptxas_arguments(words: &[String]) -> Result<Arguments> {
    let is_ptx = |word: &str| word.ends_with(".ptx") || word.ends_with(".s");
    let (mut words, mut options, mut inputs) = (words.iter().peekable(), vec!["-cubin".to_owned()], Vec::new());
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            inputs.push(word.clone());
            continue;
        }
        let is_output = word == "-o" || word == "--output-file";
        let is_value = |next: &&String| !word.contains('=') && !next.starts_with('-') && (is_output || !is_ptx(next));
        let option = words.next_if(is_value).map_or(word.clone(), |value| format!("{word}={value}"));
        match option.split_once('=').unwrap_or((&option, "")) {
            ("-o" | "--output-file" | "-m64" | "-m" | "--machine", _) => {}
            ("-arch" | "--gpu-name", name) => options.push(name.parse::<Arch>()?.option()),
            ("-optf" | "--options-file", _) => bail!("write out what the options file of ptxas holds"),
            _ => options.extend(["-Xptxas".into(), option.replace(',', "\\,")]),
        }
    }
    Ok(Arguments::parse([options, inputs].concat()))
}

/// What `ptxas --version` says.
pub fn ptxas_build(ptxas: &Path) -> Result<BuildId> {
    let banner = output_of(Command::new(ptxas).arg("--version"))?;
    let number = banner.split_whitespace().find_map(|word| word.strip_prefix('V')?.parse().ok());
    number.with_context(|| format!("{} is not ptxas: its --version names no CUDA release", ptxas.display()))
}

impl Call {
    /// As a call of nvcc, or of ptxas on a `.ptx` file. `cwd` is its folder, and PTX that it makes goes into `workspace`.
    pub(super) fn translated(self, cwd: &Path, workspace: &mut Option<Workspace>) -> Result<Self> {
        self.check_expanded()?;
        match self.compiler {
            Compiler::Nvcc => Ok(self),
            Compiler::Wrapper => self.unwrapped(cwd),
            Compiler::Ptxas | Compiler::Clang => {
                let is_named_for_nvcc = self.inputs().iter().any(|input| input.ends_with(".ptx"));
                if self.compiler == Compiler::Ptxas && is_named_for_nvcc {
                    return Ok(self);
                }
                let folder = workspace.insert(Workspace::new()?).path();
                let mut ptxas = if self.compiler == Compiler::Clang { self.ptxas_call(cwd, folder)? } else { self };
                let input = ptxas_arguments(&ptxas.words)?.0.into_iter().find(Argument::is_input);
                let input = input.context("the command names no input file")?.value;
                let copy = folder.join("input.ptx");
                std::fs::copy(cwd.join(&input), &copy).with_context(|| format!("cannot read {input}"))?;
                ptxas.words.retain(|word| *word != input);
                ptxas.words.push(copy.to_string_lossy().into_owned());
                Ok(ptxas)
            }
        }
    }

    fn command(&self, cwd: &Path) -> Command {
        let program = if self.program.contains('/') { cwd.join(&self.program) } else { PathBuf::from(&self.program) };
        let mut command = Command::new(program);
        command.current_dir(cwd);
        command
    }

    /// With `--show`, the wrapper prints its command and runs nothing. It would cut that at each space, and remove no quote.
    fn unwrapped(self, cwd: &Path) -> Result<Self> {
        let variables = self.variables.iter().filter(|(name, _)| WRAPPER_VARIABLES.contains(&name.as_str())).cloned();
        let shown = output_of(self.command(cwd).envs(variables).arg("--show").args(&self.words))?;
        let words = shown.lines().last().unwrap_or_default().split_whitespace().map(String::from).collect_vec();
        // A second call only lists the dependencies.
        let call = CommandLine::of_words(&words)?.calls.swap_remove(0);
        ensure!(call.compiler == Compiler::Nvcc, "{} --show prints no nvcc command", self.program);
        Ok(Self { compiler: call.compiler, program: call.program, words: call.words, ..self })
    }

    /// Has clang write its PTX into `folder`, and gives the first of its calls of ptxas that fails, or else the last.
    fn ptxas_call(&self, cwd: &Path, folder: &Path) -> Result<Self> {
        let mut ask = self.command(cwd);
        ask.env("TMPDIR", folder)
            .arg("-###")
            .args(without_host_outputs(&self.words))
            .arg("-o")
            .arg(folder.join("output"));
        let jobs = output_of(&mut ask)?;
        let jobs = jobs.lines().filter(|line| line.starts_with(" \"")).filter_map(shlex::split).collect_vec();
        let mut last = None;
        for job in &jobs {
            let call = CommandLine::of_words(job).ok().map(|mut line| line.calls.swap_remove(0));
            let Some(call) = call.filter(|call| call.compiler == Compiler::Ptxas) else { continue };
            let writes_its_input = |other: &&Vec<String>| {
                other.iter().any(|word| word == "-cc1")
                    && other.windows(2).any(|pair| pair[0] == "-o" && job.contains(&pair[1]))
            };
            let Some(writer) = jobs.iter().find(writes_its_input) else { continue };
            output_of(Command::new(&writer[0]).args(&writer[1..]).current_dir(cwd).env("TMPDIR", folder))
                .context("clang fails before ptxas runs; for a failure of clang itself, use minimize --test")?;
            last = Some(call);
            if Runner::default().run(&Process::new(job, folder))?.status != 0 {
                break;
            }
        }
        last.context("this call of clang does not run ptxas; for a failure of clang itself, use minimize --test")
    }
}

/// All that it prints, standard output last.
fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    ensure!(output.status.success(), "{program} failed:\n{}", text.trim());
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_option_of_ptxas_is_passed_on_with_its_value() {
        for (line, expected) in [
            (
                "-lineinfo --opt-level 0 --gpu-name=sm_90a -v a.ptx -o a.ptx.o",
                "-cubin -Xptxas -lineinfo -Xptxas --opt-level=0 -gencode=arch=compute_90a,code=sm_90a -Xptxas -v a.ptx",
            ),
            (
                "-m64 a.ptx --sanitize memcheck -maxntid 1,2 -arch sm_80 --output-file b.ptx",
                "-cubin -Xptxas --sanitize=memcheck -Xptxas -maxntid=1\\,2 -arch=sm_80 a.ptx",
            ),
        ] {
            let words = line.split(' ').map(String::from).collect_vec();
            assert_eq!(ptxas_arguments(&words).unwrap().words().join(" "), expected);
        }
    }
}
