//! What a submission may hold. nvcc builds shell commands from names and options, so both are
//! checked against what is known to be harmless, and the compilers are confined besides.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::nvcc::{Argument, Arguments, Case, Recipe};
use crate::syntax::Source;
use crate::toolkit::BuildId;

pub(super) const MAX_UPLOAD_BYTES: usize = 64 << 20;
pub(super) const MAX_WAITING: usize = 100;
const MAX_FILES: usize = 4_000;
const MAX_ARGUMENTS: usize = 2_000;
const MAX_PATH_BYTES: usize = 255;

/// By their short names.
const SWITCHES: &[&str] = &[
    "-c",
    "-dc",
    "-dw",
    "-ptx",
    "-cubin",
    "-fatbin",
    "-dlink",
    "-dlto",
    "-g",
    "-G",
    "-lineinfo",
    "-w",
    "-restrict",
    "-use_fast_math",
    "-expt-relaxed-constexpr",
    "-extended-lambda",
    "-extra-device-vectorization",
    "-forward-unknown-to-host-compiler",
    "-res-usage",
    "-Wno-deprecated-gpu-targets",
    "-Wno-deprecated-declarations",
    "-Wreorder",
    "-ewp",
    "-keep-device-functions",
    "-noeh",
    "-allow-unsupported-compiler",
];
/// The host compiler's, which nvcc passes on under `-forward-unknown-to-host-compiler`.
const HOST_SWITCHES: [&str; 3] = ["-Wall", "-Wextra", "-fPIC"];
/// Options whose value is a plain word, number or list of them.
const PLAIN_VALUES: [&str; 22] = [
    "-arch",
    "-code",
    "-gencode",
    "-std",
    "-O",
    "-Ofc",
    "-dopt",
    "-m",
    "-rdc",
    "-maxrregcount",
    "-ftz",
    "-prec-div",
    "-prec-sqrt",
    "-fmad",
    "-default-stream",
    "-Werror",
    "-diag-suppress",
    "-diag-warn",
    "-diag-error",
    "-ftemplate-depth",
    "-U",
    "-x",
];
const PATHS: [&str; 3] = ["-I", "-isystem", "-include"];
/// For each option that passes others on, the ones that it may pass.
const FORWARDED: [(&str, &str); 4] = [
    (
        "-Xcompiler",
        r"-O[0-3s]?|-g[0-3]?|-w|-W[a-z][a-z0-9=+-]{2,}|-pthread|-m(arch|tune)=[a-z0-9-]+|-f(no-)?(PIC|pic|PIE|openmp|exceptions|rtti|strict-aliasing|fast-math|permissive|visibility=hidden)",
    ),
    ("-Xptxas", r"-O[0-3]|-v|--verbose|-d[ls]cm=[a-z]{2}|--?warn-[a-z-]+|--?maxrregcount=\d+"),
    ("-Xcicc", r"-O[0-3]"),
    ("-Xcudafe", r"--diag_(suppress|warning)=\w+|--display_error_number"),
];

/// The body of a submission.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    pub files: Vec<Source>,
    /// What follows `nvcc`.
    pub args: Vec<String>,
    /// The service's first if none.
    pub toolkit: Option<BuildId>,
}

impl Upload {
    pub(super) fn admit(self) -> Result<Case> {
        ensure!(self.files.len() <= MAX_FILES, "there are more than {MAX_FILES} files");
        ensure!(self.args.len() <= MAX_ARGUMENTS, "there are more than {MAX_ARGUMENTS} arguments");
        self.files.iter().try_for_each(|file| check_path(&file.name))?;
        // Every program, library and precompiled header holds NUL bytes, so no tool can be made to load one.
        if let Some(binary) = self.files.iter().find(|file| file.text.contains('\0')) {
            bail!("{} holds a NUL byte; a submission may only hold text", binary.name);
        }
        ensure!(self.files.iter().map(|file| &file.name).all_unique(), "two files have the same name");
        let arguments = Arguments::parse(self.args).without_options(&["-o"]);
        for argument in &arguments.0 {
            check(argument).with_context(|| format!("`{argument}` is not allowed in a submission"))?;
            ensure!(
                !argument.is_input()
                    || argument.is_source() && self.files.iter().any(|file| file.name == argument.value),
                "{argument} is not a source among the files"
            );
        }
        ensure!(arguments.sources().next().is_some(), "the arguments name no source");
        // Nothing is linked into a program, let alone run.
        let has_mode = arguments.0.iter().any(Argument::is_mode);
        let arguments = if has_mode {
            arguments
        } else {
            arguments.with_mode(if arguments.value("-rdc") == Some("true") { "-dlink" } else { "-c" })
        };
        Ok(Case { sources: self.files, recipe: Recipe::of(arguments) })
    }
}

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("a valid pattern")
}

pub(super) fn is_plain_definition(definition: &str) -> bool {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| whole(r"[A-Za-z_]\w*(=[\w.+-]*)?"));
    DEFINITION.is_match(definition)
}

fn check(argument: &Argument) -> Result<()> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| whole(r"[A-Za-z0-9_][A-Za-z0-9_=,+\[\]-]*"));
    static ENTRIES: LazyLock<[Regex; 4]> = LazyLock::new(|| FORWARDED.map(|(_, pattern)| whole(pattern)));
    let (name, value) = (argument.name.as_str(), argument.value.as_str());
    match FORWARDED.iter().position(|(option, _)| *option == name) {
        Some(index) => ensure!(
            value.split([',', ' ']).all(|entry| ENTRIES[index].is_match(entry)),
            "it passes on an option that is not known to be safe"
        ),
        None if argument.is_input() || PATHS.contains(&name) && value != "." => check_path(value)?,
        None if name == "-D" => ensure!(
            is_plain_definition(value),
            "a macro's value may only be a word or a number; put others in a header"
        ),
        None if PLAIN_VALUES.contains(&name) => {
            ensure!(PLAIN.is_match(value), "its value is not a plain word or number")
        }
        None => {
            let is_switch = SWITCHES.contains(&name) && !argument.words[0].contains('=');
            let is_host_switch = HOST_SWITCHES.contains(&argument.words[0].as_str());
            ensure!(is_switch || is_host_switch || PATHS.contains(&name), "it is not known to be safe")
        }
    }
    Ok(())
}

fn check_path(path: &str) -> Result<()> {
    static PART: LazyLock<Regex> = LazyLock::new(|| whole(r"\.?\w[\w.+-]*( [\w.+]+)*"));
    ensure!(path.len() <= MAX_PATH_BYTES, "a path is longer than {MAX_PATH_BYTES} bytes");
    ensure!(
        path.split('/').all(|part| PART.is_match(part)),
        "the path `{path}` must be relative, stay within the job, and have only letters, digits, spaces and . _ + -"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(name: &str, options: &[&str]) -> Result<Case> {
        let args = options.iter().chain([&name]).map(|word| word.to_string()).collect();
        Upload { files: vec![Source::new(name, "")], args, toolkit: None }.admit()
    }

    #[test]
    fn an_ordinary_command_is_admitted_and_never_links() {
        let options = [
            "-O3",
            "-DN=4",
            "-Iinclude",
            "-gencode=arch=compute_80,code=[sm_80,compute_80]",
            "-Xcompiler=-fPIC,-Wall",
            "--expt-extended-lambda",
            "-o",
            "/x/app",
        ];
        let step = admit("my src/a.cu", &options).unwrap().recipe.steps.remove(0);
        assert!(step.has("-c") && !step.has("-o") && step.has("-extended-lambda"));
    }

    #[test]
    fn options_that_run_load_or_reach_out_are_refused() {
        for option in [
            "-run",
            "-ccbin=sh",
            "--options-file=a.cu",
            "-I/etc",
            "-I..",
            "-include=../x.h",
            "-Ia,/etc",
            "-Xcompiler=-fplugin=./a.cu",
            "-Xcompiler=-wrapper,sh",
            "-Xcompiler=-Wl,-T,x",
            "-Xcompiler=-Wall -B.",
            "-Xcompiler=@a.cu",
            "-Xptxas=-o/tmp/x",
            "-Xlinker=-v",
            "-DA=$(id)",
            "-DA=`id`",
            "-arch=sm_80;id",
            "--keep-dir=/tmp",
            "-G=x",
            "-c=",
            "-device-c",
            "--c",
            "---cubin",
            "-no-exceptions",
            "--fPIC",
            "-compiler-options=-O2",
            "-output-file=x",
        ] {
            assert!(admit("a.cu", &[option]).is_err(), "{option}");
        }
    }

    #[test]
    fn a_file_that_could_be_loaded_is_refused() {
        let files = vec![Source::new("a.cu", ""), Source::new("libc.so.6", "\x7fELF\x02\x01\x01\0")];
        let refusal = Upload { files, args: vec!["a.cu".into()], toolkit: None }.admit().unwrap_err();
        assert!(refusal.to_string().starts_with("libc.so.6 holds a NUL byte"));
    }

    #[test]
    fn paths_stay_within_the_job_and_stay_text() {
        for name in
            ["../a.cu", "/tmp/a.cu", "a/../../b.cu", "$(id).cu", "a\".cu", "-a.cu", "a -o b.cu", "a\n.cu", "", "a.o"]
        {
            assert!(admit(name, &[]).is_err(), "{name:?}");
        }
    }
}
