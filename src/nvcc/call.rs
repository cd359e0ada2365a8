//! Finds the compiler calls in a line of shell. Nothing here reads a file or runs a program.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::outputs::file_name;
use super::shell::{self, Environment, SimpleCommand};
use super::{Argument, Arguments};
use crate::verdict::Stage;

const MOST_CALLS: usize = 100;
const KOKKOS_LAUNCHER: &str = "kokkos_launch_compiler";
/// The files that a compiler is given.
const INPUT_EXTENSIONS: [&str; 15] =
    ["cu", "ptx", "cpp", "cc", "cxx", "c++", "c", "C", "ii", "cup", "o", "obj", "a", "cubin", "rsp"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compiler {
    Nvcc,
    /// Kokkos's nvcc_wrapper.
    Wrapper,
    Ptxas,
    /// When it compiles for NVIDIA's GPUs.
    Clang,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub compiler: Compiler,
    /// As written: a path, or a bare name.
    pub program: String,
    pub words: Vec<String>,
    /// Where the `cd`s before it lead.
    pub folder: PathBuf,
    /// Those that the line assigns.
    pub variables: Vec<(String, String)>,
    /// What in it only a shell can expand.
    pub(super) unexpanded: Option<String>,
}

/// Launchers such as ccache, and all other commands, are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CommandLine {
    pub calls: Vec<Call>,
    /// What follows the last call.
    pub run: Option<Vec<String>>,
}

impl CommandLine {
    pub fn parse(line: &str, environment: Environment) -> Result<Self> {
        Self::of(shell::split(line, environment)?)
    }

    pub fn of_words(words: &[String]) -> Result<Self> {
        Self::of(shell::group(words))
    }

    fn of(commands: Vec<SimpleCommand>) -> Result<Self> {
        let (mut line, mut folder, mut exported) = (Self::default(), PathBuf::new(), Vec::new());
        let (mut unexpanded_before, mut other) = (None, None);
        for SimpleCommand { words, input, unexpanded } in commands {
            let assigned = words.strip_prefix(&["export".to_owned()]).unwrap_or(&words);
            if matches!(&words[..], [nothing] if [":", "true", "{", "}"].contains(&nothing.as_str())) {
                continue;
            } else if let [cd, path] = &words[..]
                && (cd == "cd" || cd == "pushd")
            {
                folder.push(path);
                unexpanded_before = unexpanded_before.or(unexpanded);
            } else if assigned.iter().all(|word| assignment(word).is_some()) {
                exported.extend(assigned.iter().filter_map(|word| assignment(word)));
            } else if let Some(mut call) = Call::find(&words) {
                call.folder.clone_from(&folder);
                call.variables.splice(0..0, exported.iter().cloned());
                call.unexpanded = unexpanded_before.clone().or(unexpanded);
                line.calls.push(call);
                ensure!(line.calls.len() <= MOST_CALLS, "the line has more than {MOST_CALLS} calls of a compiler");
                line.run = None;
            } else {
                other = Some((words.join(" "), unexpanded));
                line.run =
                    Some(words.into_iter().chain(input.into_iter().flat_map(|file| ["<".into(), file])).collect());
            }
        }
        match other.filter(|_| line.calls.is_empty()) {
            Some((_, Some(unexpanded))) => bail!(cannot_expand(&unexpanded)),
            Some((words, None)) => bail!("`{words}` does not call nvcc; for another compiler, use minimize --test"),
            None => ensure!(!line.calls.is_empty(), "there is no command"),
        }
        Ok(line)
    }
}

fn assignment(word: &str) -> Option<(String, String)> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').filter(|(name, _)| is_name(name)).map(|(name, value)| (name.into(), value.into()))
}

fn cannot_expand(text: &str) -> String {
    format!("the command holds {text}, which only your shell can expand; write out what it stands for")
}

fn has_input_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, extension)| INPUT_EXTENSIONS.contains(&extension))
}

impl Call {
    fn find(words: &[String]) -> Option<Self> {
        for (at, word) in words.iter().enumerate() {
            let (name, rest) = (file_name(word), &words[at + 1..]);
            let compiler = match name {
                _ if word.contains('=') || word.starts_with('-') || has_input_extension(word) => continue,
                KOKKOS_LAUNCHER if rest.iter().any(|word| file_name(word) == KOKKOS_LAUNCHER) => return None,
                KOKKOS_LAUNCHER => return Self::launched_for_kokkos(&words[..at], rest),
                _ if name.starts_with("nvcc_wrapper") => Compiler::Wrapper,
                _ if name.starts_with("nvcc") => Compiler::Nvcc,
                _ if name.split('-').next() == Some("ptxas") => Compiler::Ptxas,
                _ if Stage::of_tool(name).is_none() => continue,
                _ if name.starts_with("clang") && rest.iter().any(|word| asks_clang_for_ptx(word)) => Compiler::Clang,
                _ => return None,
            };
            return Some(Self {
                compiler,
                program: word.clone(),
                words: rest.to_vec(),
                folder: PathBuf::new(),
                variables: words[..at].iter().filter_map(|word| assignment(word)).collect(),
                unexpanded: None,
            });
        }
        None
    }

    /// The launcher is given Kokkos's compiler, the project's C++ compiler, and a command. It runs the command,
    /// with the first compiler in place of the second if the target depends on Kokkos.
    fn launched_for_kokkos(prefix: &[String], words: &[String]) -> Option<Self> {
        let [kokkos, host, program, rest @ ..] = words else { return None };
        if file_name(host) != file_name(program) || !rest.iter().any(|word| word.ends_with("KOKKOS_DEPENDENCE")) {
            return Self::find(&[prefix, &words[2..]].concat());
        }
        let default = [format!("NVCC_WRAPPER_DEFAULT_COMPILER={host}")];
        Self::find(&[&default, prefix, std::slice::from_ref(kokkos), rest].concat())
    }

    pub fn check_expanded(&self) -> Result<()> {
        self.unexpanded.as_ref().map_or(Ok(()), |text| bail!(cannot_expand(text)))
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Tells a command from a message that starts with a compiler's name.
    pub fn names_a_file(&self) -> bool {
        let is_message = self.words.first().is_some_and(|word| word.ends_with([',', ':']))
            || self.words.iter().take(3).any(|word| word == ":");
        !is_message && self.words.iter().any(|word| has_input_extension(word) || word == "-o")
    }

    /// From the call's folder.
    pub fn inputs(&self) -> Vec<String> {
        let inputs = Arguments::parse(&self.words).0.into_iter().filter(Argument::is_input);
        inputs
            .map(|argument| argument.value)
            .filter(|word| has_input_extension(word) && !word.starts_with('@'))
            .collect()
    }

    /// From the folder that the line starts in.
    pub fn outputs(&self) -> Vec<PathBuf> {
        Arguments::parse(&self.words).outputs().iter().map(|output| self.folder.join(output)).collect()
    }
}

fn asks_clang_for_ptx(word: &str) -> bool {
    word.ends_with(".cu")
        || ["cuda", "-xcuda"].contains(&word)
        || word.starts_with('-') && (word.contains("=sm_") || word.contains("=nvptx"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn calls(line: &str) -> Vec<Call> {
        CommandLine::parse(line, &|_| None).map_or(Vec::new(), |line| line.calls)
    }

    #[test]
    fn the_compiler_is_found_behind_launchers() {
        for (line, expected) in [
            ("cmake -E env A=b sccache /cuda/bin/nvcc -ccbin clang++ a.cu", Some(Compiler::Nvcc)),
            ("Repro command: /triton/bin/ptxas-blackwell a.ptx", Some(Compiler::Ptxas)),
            ("ccache clang++-18 --offload-arch=sm_80 a.cpp", Some(Compiler::Clang)),
            (
                "kokkos_launch_compiler /k/nvcc_wrapper /bin/c++ /bin/c++ -DKOKKOS_DEPENDENCE a.cpp",
                Some(Compiler::Wrapper),
            ),
            ("kokkos_launch_compiler /k/nvcc_wrapper /bin/c++ nvcc -DKOKKOS_DEPENDENCE a.cu", Some(Compiler::Nvcc)),
            ("kokkos_launch_compiler /k/nvcc_wrapper /bin/c++ /bin/c++ -c a.cpp", None),
            ("clang++ -c a.cpp", None),
            ("g++ nvcc_test.cpp -o nvcc_test", None),
        ] {
            assert_eq!(calls(line).first().map(|call| call.compiler), expected, "{line}");
        }
    }

    #[test]
    fn each_call_has_the_folder_and_the_variables_that_the_line_gives_it() {
        let calls = calls("mkdir -p o; export A=1; cd a; nvcc -c src/x.cu && cd b && A=2 nvcc y.cu -o y");
        assert_eq!(calls.iter().flat_map(Call::outputs).collect::<Vec<_>>(), [Path::new("a/x.o"), Path::new("a/b/y")]);
        assert_eq!(calls.iter().map(|call| call.variable("A")).collect::<Vec<_>>(), [Some("1"), Some("2")]);
    }
}
