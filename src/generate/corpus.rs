//! Ordinary `.cu` files as seeds: they are changed token by token, with material from the grammar.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arbitrary::Unstructured;
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use super::Generator;
use super::grammar::files;
use crate::nvcc::{Arguments, Driver};
use crate::syntax::{
    Language, Preprocessed, Span, StatementKind, Token, TokenKind, Tree, check_nesting, lex_cpp, print, words,
};
use crate::verdict::Stage;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/corpus");

const OPERATOR_FAMILIES: [&[&str]; 4] = [
    &["+", "-", "*", "/", "%", "^", "|", "<<"],
    &["+=", "-=", "*=", "/=", "^=", "|=", "&=", "="],
    &["==", "!=", "<=", ">=", "&&", "||"],
    &["++", "--"],
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CorpusFile {
    pub text: String,
    /// From a `// flags:` line.
    pub flags: Arguments,
}

/// The built-in files unless they are unwanted, and the `.cu` files in these folders.
pub fn load_corpus(built_in: bool, folders: &[PathBuf], driver: Driver) -> Result<Vec<CorpusFile>> {
    let nothing = Dir::new("", &[]);
    let load = |name: &str, text: &str| {
        let flags = text.lines().find_map(|line| line.strip_prefix("// flags:")).unwrap_or_default();
        let flags = Arguments::parse(flags.split_whitespace());
        // A file's own headers go into its text, so that its mutants compile anywhere.
        let tokens = if text.contains("#include \"") {
            let root = driver.toolkit.root();
            let is_library = |file: &str| Path::new(file).canonicalize().is_ok_and(|file| file.starts_with(&root));
            let preprocessed = driver.preprocess(&flags.with([name]), name, Stage::Cicc, Path::new("."))?;
            Preprocessed::parse(&preprocessed, is_library).body
        } else {
            lex_cpp(text)
        };
        check_nesting(&tokens)?;
        anyhow::Ok(CorpusFile {
            text: print(&tokens, Language::Cpp),
            flags: flags.without(|argument| argument.is_mode() || argument.is_input()),
        })
    };
    let files = files(if built_in { &BUILT_IN } else { &nothing }, folders, "cu")?;
    files.iter().map(|file| load(&file.name, &file.text).with_context(|| file.name.clone())).collect()
}

impl CorpusFile {
    pub fn mutated(&self, generator: &Generator, bytes: &mut Unstructured) -> Result<String> {
        let mut tree = Tree::new(lex_cpp(&self.text), Language::Cpp);
        // Two fragments would use the same fresh names, so only the first change takes one.
        let (declarations, mut tokens) = graft(&tree, generator, bytes)?;
        for _ in 0..bytes.int_in_range(0..=2)? {
            tree = Tree::new(tokens, Language::Cpp);
            tokens = rearrange(&tree, bytes).unwrap_or_else(|_| tree.tokens.clone());
        }
        Ok(declarations + &print(&tokens, Language::Cpp))
    }
}

fn positions(tree: &Tree, wanted: impl Fn(&Token) -> bool) -> Vec<usize> {
    (0..tree.tokens.len()).filter(|&at| wanted(&tree.tokens[at])).collect()
}

fn statements(tree: &Tree) -> Vec<Span> {
    tree.statements
        .iter()
        .filter(|statement| statement.kind != StatementKind::Block)
        .map(|statement| statement.span.clone())
        .collect()
}

fn replaced(tree: &Tree, span: Span, with: &[Token]) -> Vec<Token> {
    [&tree.tokens[..span.start], with, &tree.tokens[span.end..]].concat()
}

/// Puts in a type, a constant or a statement from the grammar.
fn graft(tree: &Tree, generator: &Generator, bytes: &mut Unstructured) -> Result<(String, Vec<Token>)> {
    let in_device_code = |span: &Span| {
        tree.definitions().any(|(function, _)| {
            function.span.contains(&span.start)
                && ["__global__", "__device__"].iter().any(|space| tree.has(function.prefix(), space))
        })
    };
    let is_type =
        |token: &Token| words::is_builtin_type(&token.text) && !matches!(token.text.as_str(), "void" | "auto");
    let (category, places): (&str, Vec<Span>) = match bytes.int_in_range(0..=4)? {
        0 | 1 => ("graft-type", positions(tree, is_type).into_iter().map(|at| at..at + 1).collect()),
        2 => (
            "graft-constant",
            positions(tree, |token| token.kind == TokenKind::Number).into_iter().map(|at| at..at + 1).collect(),
        ),
        _ => (
            "graft-statement",
            statements(tree).into_iter().filter(in_device_code).map(|span| span.start..span.start).collect(),
        ),
    };
    let Ok(place) = bytes.choose(&places).cloned() else { return Ok((String::new(), tree.tokens.clone())) };
    let (declarations, text) = generator.fragment_with_declarations(category, bytes)?;
    let new = lex_cpp(&text);
    if category == "graft-type" && bytes.arbitrary()? {
        // Changing a type everywhere keeps calls and pointers in agreement.
        let old = &tree.tokens[place.start];
        let swap = |token: &Token| if token.text == old.text { new.clone() } else { vec![token.clone()] };
        return Ok((declarations, tree.tokens.iter().flat_map(swap).collect()));
    }
    Ok((declarations, replaced(tree, place, &new)))
}

/// Changes an operator, or deletes, repeats or moves a statement.
fn rearrange(tree: &Tree, bytes: &mut Unstructured) -> arbitrary::Result<Vec<Token>> {
    let family = |token: &Token| {
        OPERATOR_FAMILIES
            .iter()
            .find(|family| family.contains(&token.text.as_str()) && token.space_before == token.space_after)
    };
    if bytes.arbitrary()? {
        let at = *bytes.choose(&positions(tree, |token| family(token).is_some()))?;
        let operator = bytes.choose(family(&tree.tokens[at]).copied().unwrap_or_default())?;
        return Ok(replaced(tree, at..at + 1, &lex_cpp(operator)));
    }
    let statements = statements(tree);
    let index = bytes.choose_index(statements.len())?;
    let (span, neighbour) =
        (statements[index].clone(), statements[index.saturating_sub(bytes.int_in_range(0..=2)?)].clone());
    let copy = [&lex_cpp("{")[..], &tree.tokens[neighbour], &lex_cpp("}")[..]].concat();
    Ok(if bytes.arbitrary()? { replaced(tree, span, &[]) } else { replaced(tree, span.end..span.end, &copy) })
}
