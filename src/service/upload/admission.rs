//! What a submission may hold. nvcc builds shell commands from names and options, so both are
//! checked against what is known to be harmless, and the compilers are confined besides.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashSet;

use super::{MAX_FILES, MAX_UPLOAD_BYTES};
use crate::nvcc::{Argument, Arguments, Case, Recipe, check_encoding};
use crate::syntax::Source;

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
    "-Wdefault-stream-launch",
    "-Wmissing-launch-bounds",
    "-Wext-lambda-captures-this",
    "-display-error-number",
    "-err-no",
    "-source-in-ptx",
    "-src-in-ptx",
    "-no-compress",
    "-gen-opt-lto",
    "-optix-ir",
];
/// Options whose value is a plain word, number or list of them.
const PLAIN_VALUES: &[&str] = &[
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
    "-split-compile",
    "-split-compile-extended",
    "-compress-mode",
    "-static-global-template-stub",
    "-device-entity-has-hidden-visibility",
    "-device-stack-protector",
    "-ftemplate-backtrace-limit",
    "-fmax-errors",
    "-jtd",
];
pub(super) const PATHS: [&str; 3] = ["-I", "-isystem", "-include"];
/// For each option that passes others on, the ones that it may pass. The host compiler's come first.
const FORWARDED: [(&str, &str); 6] = [
    (
        "-Xcompiler",
        concat!(
            r"-O[0-3sg]?|-g[0-3]?|-w|-W[a-z][a-z0-9=+-]{2,}|-pedantic|-pthread|-[DU]\w+(=\w*)?|-std=[a-z0-9+]+",
            r"|-m(arch|tune)=[a-z0-9-]+|-m(no-)?(64|sse[0-9.]*|avx[a-z0-9]*|fma|f16c|bmi2?|popcnt)",
            r"|-f(no-)?(PIC|pic|PIE|pie|openmp|exceptions|rtti|strict-aliasing|fast-math|math-errno|trapping-math",
            r"|permissive|visibility=(hidden|default)|visibility-inlines-hidden|omit-frame-pointer|unroll-loops|plt",
            r"|(function|data)-sections|stack-protector(-strong|-all)?|(un)?signed-char|wrapv|tree-vectorize)",
        ),
    ),
    (
        "-Xptxas",
        concat!(
            r"-O[0-3]|-[vwg]|--verbose|-d[ls]cm=[a-z]{2}|--?warn-[a-z-]+|-Werror|--disable-(warnings|optimizer-constants)",
            r"|--?(maxrregcount|opt-level|register-usage-level|split-compile|allow-expensive-optimizations|fmad)=\w+",
        ),
    ),
    ("-Xcicc", r"-O[0-3]"),
    ("-Xcudafe", r"--diag_(suppress|warning|error|remark)=\w+|--display_error_number|--promote_warnings"),
    ("-Xfatbin", r"--?compress(-all|-mode=\w+|-level=\d+|=\w+)"),
    ("-Xnvlink", r"-[vw]|--verbose|--suppress-stack-size-warning|--disable-warnings"),
];

pub(super) fn admit(files: Vec<Source>, args: Vec<String>) -> Result<Case> {
    check_counts(files.len(), args.len())?;
    let bytes: usize = files.iter().map(|file| file.text.len()).sum();
    ensure!(bytes <= MAX_UPLOAD_BYTES, "the files come to more than {} MiB", MAX_UPLOAD_BYTES >> 20);
    files.iter().try_for_each(check_file)?;
    if let Some(name) = files.iter().map(|file| &file.name).duplicates().next() {
        bail!("two files are called {name}");
    }
    let names: FxHashSet<&str> = files.iter().map(|file| file.name.as_str()).collect();
    let mut folders = names.iter().flat_map(|name| name.match_indices('/').map(|(at, _)| &name[..at]));
    if let Some(name) = folders.find(|folder| names.contains(folder)) {
        bail!("{name} is both a file and a folder");
    }
    let arguments = Arguments::parse(args).without_options(&["-o"]);
    let refusal =
        |argument: &Argument| Some(format!("`{argument}` is not allowed in a submission: {}", check(argument).err()?));
    let refusals = arguments.0.iter().filter_map(refusal).join("\n");
    ensure!(refusals.is_empty(), refusals);
    for input in arguments.0.iter().filter(|argument| argument.is_input()) {
        ensure!(input.is_source() && names.contains(input.value.as_str()), "{input} is not a source among the files");
    }
    ensure!(arguments.sources().next().is_some(), "the arguments name no source");
    // Nothing is linked into a program, let alone run.
    let arguments = match arguments.0.iter().any(Argument::is_mode) {
        true => arguments,
        false => arguments.with_mode(if arguments.value("-rdc") == Some("true") { "-dlink" } else { "-c" }),
    };
    Ok(Case { sources: files, recipe: Recipe::of(arguments) })
}

pub(super) fn check_counts(files: usize, arguments: usize) -> Result<()> {
    ensure!(files <= MAX_FILES, "there are more than {MAX_FILES} files");
    ensure!(arguments <= MAX_ARGUMENTS, "there are more than {MAX_ARGUMENTS} arguments");
    Ok(())
}

/// A name that is not in the command reaches no shell, so it may have a few more characters.
pub(super) fn check_file(file: &Source) -> Result<()> {
    static PART: LazyLock<Regex> = LazyLock::new(|| whole(r"\.?[\w(\[@+-][\w.+,@=()\[\] -]*"));
    check_path(&file.name, |part| PART.is_match(part), ". _ + - , @ = ( ) [ ]")?;
    check_encoding(&file.name, &file.text)?;
    // Every program, library and precompiled header holds NUL bytes, so no tool can be made to load one.
    ensure!(!file.text.contains('\0'), "{} holds a NUL byte; a submission may only hold text", file.name);
    Ok(())
}

pub(super) fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("a valid pattern")
}

pub(super) fn is_plain_definition(definition: &str) -> bool {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| whole(r"[A-Za-z_]\w*(=[\w.+-]*)?"));
    DEFINITION.is_match(definition)
}

fn check(argument: &Argument) -> Result<()> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| whole(r"[A-Za-z0-9_][A-Za-z0-9_=,+\[\]-]*"));
    static ENTRIES: LazyLock<[Regex; FORWARDED.len()]> = LazyLock::new(|| FORWARDED.map(|(_, pattern)| whole(pattern)));
    let (name, value) = (argument.name.as_str(), argument.value.as_str());
    match FORWARDED.iter().position(|(option, _)| *option == name) {
        Some(index) => ensure!(
            value.split([',', ' ']).all(|entry| ENTRIES[index].is_match(entry)),
            "it passes on an option that is not known to be safe"
        ),
        None if argument.is_input() || PATHS.contains(&name) && value != "." => {
            check_path(value, is_plain_name, ". _ + -")?
        }
        None if name == "-D" => ensure!(
            is_plain_definition(value),
            "a macro's value may only be a word or a number; put others in a header"
        ),
        None if PLAIN_VALUES.contains(&name) => {
            ensure!(PLAIN.is_match(value), "its value is not a plain word or number")
        }
        None => {
            let is_switch = SWITCHES.contains(&name) && !argument.words[0].contains('=');
            // nvcc passes these on under `-forward-unknown-to-host-compiler`.
            let is_host_switch = argument.words.len() == 1 && ENTRIES[0].is_match(&argument.words[0]);
            ensure!(is_switch || is_host_switch || PATHS.contains(&name), "it is not known to be safe")
        }
    }
    Ok(())
}

/// Whether the name of a file or folder may stand in a command.
pub(super) fn is_plain_name(name: &str) -> bool {
    static PART: LazyLock<Regex> = LazyLock::new(|| whole(r"\.?\w[\w.+-]*( [\w.+]+)*"));
    PART.is_match(name)
}

fn check_path(path: &str, is_allowed: impl Fn(&str) -> bool, signs: &str) -> Result<()> {
    ensure!(path.len() <= MAX_PATH_BYTES, "a path is longer than {MAX_PATH_BYTES} bytes");
    ensure!(
        path.split('/').all(is_allowed),
        "the path `{path}` must be relative, stay within the job, and have only letters, digits, spaces and {signs}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(name: &str, options: &[&str]) -> Result<Case> {
        let args = options.iter().chain([&name]).map(|word| word.to_string()).collect();
        super::admit(vec![Source::new(name, "")], args)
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
        let refusal = super::admit(files, vec!["a.cu".into()]).unwrap_err();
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
