//! Finds what a finished case could not give up, so that the user can look it over before they share the report.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::scrubbed;
use crate::nvcc::{Argument, Recipe};
use crate::syntax::{Language, Source, TokenKind, lex};
use crate::triage::Analysis;

/// CUDA's and the language's own, which a case often needs and which tell nothing of its author.
const PUBLIC_NAMES: [&str; 8] = ["main", "std", "threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize", "dim3"];
/// Options whose value is a name or text of the user's choice.
const NAMING_OPTIONS: [&str; 7] = ["-D", "-U", "-l", "-L", "-o", "-e", "-ccbin"];

/// Text of one kind that may be the user's.
pub struct Kept {
    pub what: &'static str,
    pub items: Vec<String>,
}

pub fn kept_text(analysis: &Analysis) -> Vec<Kept> {
    let Analysis { case, failure, output, .. } = scrubbed(analysis);
    let recipe = &case.recipe;
    let (environment, command) = Recipe::split_assignments(recipe.run.as_deref().unwrap_or_default());
    let options = recipe.steps.iter().flat_map(|step| &step.0).filter(|argument| names_something(argument));
    // What a compiler prints is about the case. A program and its libraries can print or be named anything.
    let is_program = recipe.run.is_some();
    let printed = output.lines().filter(|line| is_program && !is_masked(line) && !is_diagnostic(line));
    let functions = failure.stack.iter().filter(|_| is_program).filter_map(|frame| users_function(frame));
    let kinds = [
        ("in the source", case.sources.iter().flat_map(in_source).collect_vec()),
        ("options", options.map(Argument::to_string).collect()),
        ("the program's environment", environment.to_vec()),
        ("the program's command", command.iter().filter(|word| !is_stand_in(word)).cloned().collect()),
        ("the program's input files", recipe.inputs.iter().map(|input| input.name.clone()).collect()),
        ("the program's output", printed.map(String::from).collect()),
        ("the stack", functions.map(String::from).collect()),
    ];
    let kinds = kinds.into_iter().filter(|(_, items)| !items.is_empty());
    kinds.map(|(what, items)| Kept { what, items: items.into_iter().unique().collect() }).collect()
}

fn is_masked(text: &str) -> bool {
    text.chars().all(|c| !c.is_alphanumeric() || c == 'x' || c == '0')
}

/// A name or word that a reduction puts in the place of the user's.
fn is_stand_in(word: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([A-Za-z]\d*|(\./)?(lib)?(a|app|built|input|repro)\d*(\.\w+)?)$").expect("a valid pattern")
    });
    NAME.is_match(word) || is_masked(word)
}

fn is_neutral(name: &str) -> bool {
    is_stand_in(name) || name.starts_with("__builtin_") || PUBLIC_NAMES.contains(&name)
}

/// A compiler's warning names the case's file, and indents the source that it quotes.
fn is_diagnostic(line: &str) -> bool {
    ["repro", " ", "Remark: "].iter().any(|start| line.starts_with(start))
}

/// `frame` is a line of a stack, as in `function (module)`. Names with a leading underscore are the system's.
fn users_function(frame: &str) -> Option<&str> {
    let (function, module) = frame.rsplit_once(" (")?;
    (!is_neutral(function) && !function.starts_with('_') && !module.starts_with("libc.so")).then_some(function)
}

fn names_something(argument: &Argument) -> bool {
    let is_forwarded = argument.name.starts_with("-X") || argument.name.starts_with("-Wl,");
    let may_name = argument.is_input() || NAMING_OPTIONS.contains(&argument.name.as_str());
    (may_name || is_forwarded && argument.value.contains(['=', '/', '.', ','])) && !is_stand_in(&argument.value)
}

fn in_source(source: &Source) -> Vec<String> {
    let tokens = lex(&source.text, source.language());
    let is_ptx = source.language() == Language::Ptx;
    let may_be_users = |&at: &usize| {
        let text = tokens[at].text.as_str();
        match tokens[at].kind {
            // Opcodes have modifiers or are short, and registers start with a percent sign.
            TokenKind::Word if is_ptx => !text.contains(['.', '%']) && text.len() > 4,
            TokenKind::Word => tokens[at].is_identifier() && !is_neutral(text),
            TokenKind::Quoted => {
                let is_asm_constraint = tokens.get(at + 1).is_some_and(|next| next.is("("));
                text.len() > 3 && !is_masked(text) && !is_asm_constraint
            }
            TokenKind::Directive => {
                text.contains('"') && !text.contains("\"repro.cu\"")
                    || text.starts_with('#') && !text.starts_with("#pragma unroll")
            }
            _ => false,
        }
    };
    (0..tokens.len()).filter(may_be_users).map(|at| tokens[at].text.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_that_may_be_the_users_are_listed() {
        let stack = ["raise (libc.so.6)", "pay::run (libpay.so)", "app+0x10", "f (app)", "main (app)", "_start (app)"];
        assert_eq!(stack.into_iter().filter_map(users_function).collect_vec(), ["pay::run"]);
    }

    #[test]
    fn stand_ins_and_the_languages_own_words_are_not_listed() {
        let text =
            r#"extern "C" __global__ void k(int a2) { payroll(threadIdx.x, "xxxx", "key"); asm("exit;" : "=r"(a2)); }"#;
        assert_eq!(in_source(&Source::new("repro.cu", text)), ["payroll", r#""key""#, r#""exit;""#]);
    }
}
