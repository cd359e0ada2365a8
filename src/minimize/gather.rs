//! Turns a user's files and command into a case that needs nothing from the user's folders.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashSet;

use super::flags::separated;
use crate::failure::Architecture;
use crate::nvcc::{Argument, Arguments, Driver, Recipe, read_text};
use crate::process::Workspace;
use crate::syntax::{
    Language, Preprocessed, Token, TokenKind, after_implicit, as_input, lex_cpp, lex_file, mark_blamed_line, print,
    without_known_declarations,
};
use crate::verdict::{Failure, Stage, diagnostics};

/// Their work is done once the text is preprocessed. `-D` stays, since nvcc's own headers see it too.
const SPENT: [&str; 4] = ["-I", "-isystem", "-include", "-x"];

/// The sources as the failing stage sees them, under neutral names, and the cheapest recipe that reaches that stage.
pub fn gather(
    driver: Driver,
    recipe: &Recipe,
    cwd: &Path,
    failure: &Failure,
    output: &str,
) -> Result<(Vec<Token>, Recipe)> {
    let place = diagnostics(output).into_iter().find(|found| found.is_error);
    let root = driver.toolkit.root();
    let is_library = |file: &str| {
        file.starts_with('/')
            && Path::new(file)
                .canonicalize()
                .is_ok_and(|file| file.starts_with(&root) && file.extension().is_none_or(|found| found != "cu"))
    };
    let read = |source: &str, text: &str, arguments: &Arguments, is_cuda: bool| {
        if !needs_preprocessing(text, arguments) {
            return Ok(lex_file(source, text, Language::Cpp));
        }
        let mut text = match recipe.nvrtc {
            true => crate::nvcc::nvrtc::preprocess(driver, arguments, source, cwd)?,
            false => driver.preprocess(arguments, source, failure.stage, cwd)?,
        };
        place.iter().for_each(|place| mark_blamed_line(&mut text, &place.file, place.line));
        let text = Preprocessed::parse(&text, is_library);
        if arguments.has("-cubin") || recipe.nvrtc || !is_cuda {
            Ok(text.body)
        } else {
            for_both_sides(driver, arguments, text)
        }
    };
    let (tokens, recipe) = renamed(recipe, cwd, failure, read)?;
    Ok((as_input(tokens), recipe.map(|step| separated(&step.without_options(&SPENT)))))
}

/// The same with the user's own headers written out in place. Macros stay, and so do the `#include` lines of the
/// toolkit's and the system's headers, so the text is right for host and device, and under other options.
pub fn gather_with_own_headers(recipe: &Recipe, cwd: &Path, failure: &Failure) -> Result<(Vec<Token>, Recipe)> {
    let read = |source: &str, text: &str, arguments: &Arguments, _| {
        let folders = arguments.0.iter().filter(|argument| argument.name == "-I").map(|option| cwd.join(&option.value));
        let mut headers = OwnHeaders { folders: folders.collect(), seen: FxHashSet::default() };
        headers.written_out(lex_file(source, text, Language::Cpp), &cwd.join(source))
    };
    let (tokens, recipe) = renamed(recipe, cwd, failure, read)?;
    Ok((tokens, recipe.map(|step| separated(&step.without_options(&SPENT)))))
}

struct OwnHeaders {
    folders: Vec<PathBuf>,
    /// Each is written out once, as if it had a guard.
    seen: FxHashSet<PathBuf>,
}

impl OwnHeaders {
    /// `tokens` are those of `file`.
    fn written_out(&mut self, tokens: Vec<Token>, file: &Path) -> Result<Vec<Token>> {
        static INCLUDE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"^#\s*include\s*(["<])(.*?)[">]"#).expect("a valid pattern"));
        let mut all = Vec::new();
        for token in tokens {
            let header = INCLUDE.captures(&token.text).and_then(|found| {
                let beside = (&found[1] == "\"").then(|| file.with_file_name(""));
                let mut paths = beside.iter().chain(&self.folders).map(|folder| folder.join(&found[2]));
                paths.find(|path| path.is_file())?.canonicalize().ok()
            });
            match header {
                Some(header) if self.seen.insert(header.clone()) => {
                    let own =
                        lex_cpp(&read_text(&header)?).into_iter().map(|token| Token { is_included: true, ..token });
                    all.extend(self.written_out(own.collect(), &header)?);
                }
                Some(_) => {}
                None => all.extend((!token.is("#pragma once")).then_some(token)),
            }
        }
        Ok(all)
    }
}

/// The same without any change to the text. The recipe finds the user's headers where they are.
pub fn gather_as_written(recipe: &Recipe, cwd: &Path, failure: &Failure) -> Result<(Vec<Token>, Recipe)> {
    let absolute = |path: &Path| cwd.join(path).to_string_lossy().into_owned();
    let recipe = recipe.map(|step| {
        let folders = step.sources().filter_map(|source| Path::new(source).parent());
        let beside_sources = folders.map(|folder| Argument::option("-I", &absolute(folder)));
        let moved = |argument: &Argument| match argument.name.as_str() {
            "-I" | "-isystem" => Argument::option(&argument.name, &absolute(argument.value.as_ref())),
            "-include" if cwd.join(&argument.value).exists() => {
                Argument::option("-include", &absolute(argument.value.as_ref()))
            }
            _ => argument.clone(),
        };
        Arguments(beside_sources.chain(separated(step).0.iter().map(moved)).collect())
    });
    let (tokens, recipe) = renamed(&recipe, cwd, failure, |name, text, _, _| Ok(lex_file(name, text, Language::Cpp)))?;
    Ok((tokens, recipe.map(|step| step.without_options(&["-x"]))))
}

/// `read` gets a C++ source's name, its text, its command, and whether it is CUDA.
fn renamed(
    recipe: &Recipe,
    cwd: &Path,
    failure: &Failure,
    read: impl Fn(&str, &str, &Arguments, bool) -> Result<Vec<Token>>,
) -> Result<(Vec<Token>, Recipe)> {
    // A failure of the build comes before any run.
    let recipe = &if failure.rules().last_stage.is_some() { recipe.without_run() } else { recipe.clone() };
    let mut recipe = recipe.with_outputs_in(Path::new("")).map(|step| narrowed(step, failure, recipe));
    let mut tokens = Vec::new();
    let mut names: Vec<(String, String)> = Vec::new();
    for step in &mut recipe.steps {
        for argument in
            step.0.iter_mut().filter(|argument| argument.name == "-ccbin" && cwd.join(&argument.value).exists())
        {
            *argument = Argument::option("-ccbin", &std::path::absolute(cwd.join(&argument.value))?.to_string_lossy());
        }
        let original = step.clone();
        for argument in &mut step.0 {
            if argument.is_source() {
                let source = argument.value.clone();
                let is_ptx = Language::of(&source) == Language::Ptx;
                let extension = if is_ptx {
                    "ptx"
                } else if source.ends_with(".cu") || original.value("-x") == Some("cu") || recipe.nvrtc {
                    "cu"
                } else if source.ends_with(".c") {
                    "c"
                } else {
                    "cpp"
                };
                let name = format!(
                    "repro{}.{extension}",
                    if names.is_empty() { String::new() } else { (names.len() + 1).to_string() }
                );
                tokens.push(Token::new(&name, TokenKind::FileStart));
                let text = read_text(&cwd.join(&source))?;
                tokens.extend(if is_ptx {
                    lex_file(&source, &text, Language::Ptx)
                } else {
                    read(&source, &text, &original, extension == "cu")?
                });
                names.push((object_of(&source), object_of(&name)));
                *argument = Argument::input(&name);
            } else if let Some((_, object)) =
                names.iter().find(|(old, _)| argument.is_input() && *old == argument.value && !cwd.join(old).exists())
            {
                *argument = Argument::input(object);
            } else if (argument.is_input() || argument.name == "-L") && cwd.join(&argument.value).exists() {
                let path = std::path::absolute(cwd.join(&argument.value))?.to_string_lossy().into_owned();
                *argument =
                    if argument.is_input() { Argument::input(&path) } else { Argument::option(&argument.name, &path) };
            }
        }
    }
    Ok((tokens, relinked(recipe)))
}

/// nvcc's own headers include more of the system's for the device than for the host. Text that was
/// preprocessed for one side would repeat or lack those declarations on the other, so it includes them.
fn for_both_sides(driver: Driver, arguments: &Arguments, text: Preprocessed) -> Result<Vec<Token>> {
    let options = arguments.without(|argument| argument.is_input() || SPENT.contains(&argument.name.as_str()));
    let [device, host] = implicit_headers(driver, &options)?;
    let is_one_sided = |(path, is_direct): &&(String, bool)| {
        *is_direct && !host.implicit_headers.iter().any(|(other, _)| other == path)
    };
    let one_sided =
        device.implicit_headers.iter().filter(is_one_sided).filter_map(|(path, _)| path.rsplit('/').next()).unique();
    let includes = lex_cpp(&one_sided.map(|header| format!("#include <{header}>\n")).join(""));
    Ok([includes, without_known_declarations(text.body, device.implicit)].concat())
}

/// For the device and for the host.
fn implicit_headers(driver: Driver, options: &Arguments) -> Result<[Preprocessed; 2]> {
    const EMPTY: &str = "empty.cu";
    let workspace = Workspace::new()?;
    workspace.write(EMPTY, "")?;
    let side = |stage| {
        anyhow::Ok(Preprocessed::parse(
            &driver.preprocess(&options.with([EMPTY]), EMPTY, stage, workspace.path())?,
            |_| false,
        ))
    };
    Ok([side(Stage::Cicc)?, side(Stage::Host)?])
}

/// nvcc's own macros are still there when the case is compiled, so text without directives can stay as it is.
fn needs_preprocessing(text: &str, arguments: &Arguments) -> bool {
    let is_expanded = |(kind, piece): (TokenKind, &str)| {
        kind == TokenKind::Directive && !piece.starts_with("#pragma") || piece.starts_with('\\')
    };
    arguments.has("-D") || arguments.has("-include") || crate::syntax::pieces(text, Language::Cpp).any(is_expanded)
}

fn object_of(source: &str) -> String {
    Path::new(source).with_extension("o").file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// One architecture, and no stage after the failing one.
fn narrowed(step: &Arguments, failure: &Failure, recipe: &Recipe) -> Arguments {
    if recipe.run.is_some() && failure.rules().architecture == Architecture::Fixed {
        return step.clone();
    }
    let listed = step.architectures();
    let step = match failure.arch.or(listed.first().copied()) {
        Some(arch) if !step.has("-dlto") && !step.words().iter().any(|word| word.contains("lto_")) => {
            if failure.stage == Stage::Ptxas { step.narrowed_to(arch) } else { step.with_arch(arch) }
        }
        _ => step.clone(),
    };
    match failure.stage {
        _ if recipe.steps.len() > 1 || failure.rules().last_stage.is_none() || recipe.nvrtc || step.has("-dlto") => {
            step
        }
        Stage::Cicc | Stage::Ptxas if step.sources().count() == 1 => {
            step.with_mode("-cubin").without(|argument| argument.is_input() && !argument.is_source())
        }
        Stage::Cudafe | Stage::Cicc | Stage::Ptxas | Stage::Host | Stage::Fatbinary => {
            step.with_mode("-c").without(|argument| argument.is_input() && !argument.is_source())
        }
        _ => step,
    }
}

/// Libraries that an earlier step built must be found before any of the user's.
fn relinked(recipe: Recipe) -> Recipe {
    let has_earlier_steps = recipe.steps.len() > 1;
    recipe.map(|step| {
        let here = (has_earlier_steps && step.has("-l")).then(|| Argument::option("-L", "."));
        Arguments(here.into_iter().chain(step.0.iter().cloned()).collect_vec())
    })
}

/// Preprocessed text as a source that nvcc takes: without the headers that it includes by itself.
pub fn without_implicit_headers(driver: Driver, text: &str) -> Result<String> {
    let mut text = Preprocessed::parse(text, |_| false);
    if text.implicit.is_empty() {
        let [_, host] = implicit_headers(driver, &Arguments::default())?;
        text.body = after_implicit(text.body, host.implicit);
    }
    let body = for_both_sides(driver, &Arguments::default(), text)?;
    // The markers keep libraries apart from the user's code for the minimizer.
    let runs = body.chunk_by(|a, b| a.library == b.library).map(|run| match run[0].library {
        true => format!("# 1 \"library.h\" 1 3\n{}# 1 \"input.cu\" 2\n", print(run, Language::Cpp)),
        false => print(run, Language::Cpp),
    });
    Ok(["# 1 \"input.cu\"\n".to_owned()].into_iter().chain(runs).collect())
}
