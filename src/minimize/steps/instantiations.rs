//! Asks the compiler which function templates it instantiates, and with what.
//!
//! Each body gets a mention of a deprecated template with one of its own parameters. The warning
//! for it comes only on instantiation, and says which one. It is a constant, since a dependent type draws none.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::minimize::Reducer;
use crate::minimize::edit::Edit;
use crate::syntax::{Item, Token, TokenKind, Tree, lex_cpp, words};

const PROBE: &str = "ciccada_probe";

/// A name for each template parameter, with its argument.
pub(super) type Bindings = Vec<(String, String)>;

/// Whether the function is a template or a member of one.
pub(super) fn is_templated(tree: &Tree, function: &Item) -> bool {
    probe_argument(tree, function).is_some()
}

fn probe_argument(tree: &Tree, function: &Item) -> Option<String> {
    let parameters = tree.ancestry(function).filter_map(|item| item.template).flat_map(|open| tree.parameters(open));
    parameters.into_iter().find_map(|parameter| {
        let dots = if tree.has(parameter.declaration.clone(), "...") { "..." } else { "" };
        let name = tree.text(parameter.name?);
        Some(match tree.text(parameter.declaration.start) {
            "class" | "typename" if parameter.declaration.len() <= 3 => format!("{name}{dots}"),
            first if words::is_builtin_type(first) || first.ends_with("_t") => {
                format!("char[sizeof({name}) + 0 * !{name}]{dots}")
            }
            _ => return None,
        })
    })
}

#[derive(Default)]
pub(super) struct Probe {
    /// For each instantiated body, by the position of its brace, its first instantiation as the compiler spells it.
    pub instantiated: FxHashMap<usize, String>,
    /// The id of the token at which the compiler says that it fails.
    pub blamed: Option<u32>,
}

impl Reducer<'_> {
    /// Empty if the oracle cannot tell.
    pub(super) fn probe(&self, tree: &Tree) -> Result<Probe> {
        let declaration = lex_cpp(&format!(
            "template <class...> struct {PROBE} {{ [[deprecated]] static constexpr bool used = true; }};"
        ));
        let files = (0..tree.tokens.len()).filter(|&at| tree.kind(at) == Some(TokenKind::FileStart));
        let probed = tree
            .definitions()
            .filter(|(function, _)| !function.is_local)
            .filter_map(|(function, body)| Some((body, probe_argument(tree, function)?)))
            .collect_vec();
        if probed.is_empty() {
            return Ok(Probe::default());
        }
        let probes = probed.iter().map(|(body, argument)| {
            Edit::write(body + 1..body + 1, &format!("static_assert({PROBE}<{argument}>::used, \"{body}\");"))
        });
        let declarations = files.map(|at| Edit::replace(at + 1..at + 1, declaration.clone()));
        let tokens = Edit::all(declarations.chain(probes)).apply(&tree.tokens);
        let diagnostics = self.tester.explain(&tokens, "instantiations")?;
        let blamed = diagnostics.iter().find(|found| found.is_error).map(|error| tokens[error.line].id);
        let instantiated = diagnostics.into_iter().filter(|found| found.message.contains(PROBE)).filter_map(|found| {
            let label = tokens[found.line..].iter().find(|token| token.kind == TokenKind::Quoted)?;
            Some((label.text.trim_matches('"').parse().ok()?, found.instantiations.into_iter().next()?.0))
        });
        Ok(Probe { instantiated: instantiated.rev().collect(), blamed })
    }

    pub(super) fn without_uninstantiated_bodies(&self, tree: &Tree) -> Result<Vec<Token>> {
        let instantiated = self.probe(tree)?.instantiated;
        if instantiated.is_empty() {
            return Ok(tree.tokens.clone());
        }
        let is_unused = |(function, body): &(&Item, usize)| {
            !function.is_local
                && tree.tokens[*body].library
                && is_templated(tree, function)
                && !instantiated.contains_key(body)
        };
        // A bare declaration would not do: an inline function that is only referred to must be defined all the same.
        let edits = tree.definitions().filter(is_unused).map(|(_, body)| Edit::delete(tree.inside(body)));
        Ok(Edit::all(edits).apply(&tree.tokens))
    }
}

/// Splits `R f(T) [with T=int, U=<char, long>]` into the signature and the bindings.
pub(super) fn parse_instantiation(text: &str) -> (&str, Bindings) {
    let Some((signature, list)) = text.split_once(" [with ") else { return (text, Vec::new()) };
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        c == ',' && depth == 0
    };
    let bindings = list.strip_suffix(']').unwrap_or(list).split(is_separator).filter_map(|binding| {
        let (name, argument) = binding.trim().split_once('=')?;
        let pack = argument.strip_prefix('<').and_then(|pack| pack.strip_suffix('>'));
        Some((name.to_owned(), pack.unwrap_or(argument).to_owned()))
    });
    (signature, bindings.collect())
}
