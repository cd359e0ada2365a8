//! Replaces the user's identifiers and strings, since people reduce proprietary code.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::minimize::Reducer;
use crate::syntax::{ItemKind, Language, Token, TokenKind, Tree, words};

const LARGE: usize = 2_000;

type Renaming = (SmolStr, SmolStr);

impl Reducer<'_> {
    /// Tries all at once, and halves whatever group the failure or the compiler will not give up.
    pub fn anonymize(&mut self) -> Result<()> {
        if matches!(self.language, Language::Lists | Language::Text) {
            return Ok(());
        }
        let (declared, others) = renamings(&self.tree, self.language);
        let mut groups = vec![others, declared];
        while let Some(mut group) = groups.pop() {
            if !group.is_empty() && !self.attempt(renamed(&self.tree.tokens, &group), "names")? && group.len() > 1 {
                let second = group.split_off(group.len() / 2);
                groups.extend([second, group]);
            }
        }
        Ok(())
    }
}

fn renamed(tokens: &[Token], group: &[Renaming]) -> Vec<Token> {
    let new: FxHashMap<&str, &SmolStr> = group.iter().map(|(old, new)| (old.as_str(), new)).collect();
    let rename = |token: &Token| {
        // A name that is looked up at run time stands in a string too.
        let quoted_name =
            || new.get(token.text.strip_prefix('"')?.strip_suffix('"')?).map(|new| format!("\"{new}\"").into());
        let text = new
            .get(token.text.as_str())
            .map(|new| (*new).clone())
            .or_else(quoted_name)
            .filter(|_| token.kind != TokenKind::FileStart);
        Token { text: text.unwrap_or_else(|| token.text.clone()), ..token.clone() }
    };
    tokens.iter().map(rename).collect()
}

/// Those of names that the text declares, which are nearly sure to work, and the rest.
fn renamings(tree: &Tree, language: Language) -> (Vec<Renaming>, Vec<Renaming>) {
    let mut alphabets: FxHashMap<&str, &str> = FxHashMap::default();
    for item in &tree.items {
        let alphabet = match item.kind {
            ItemKind::Function if tree.has(item.prefix(), "__global__") => "k",
            ItemKind::Function if !item.is_local => "fgh",
            ItemKind::Class | ItemKind::Enum | ItemKind::Alias => "ABCDEFG",
            _ => "abcdeijmnpqrstuvw",
        };
        let parameters = |open: Option<usize>| {
            open.into_iter().flat_map(|open| tree.parameters(open)).filter_map(|parameter| parameter.name)
        };
        let named = item.names.iter().map(|&at| (at, alphabet)).chain(parameters(item.template).map(|at| (at, "TUVW")));
        for (at, alphabet) in named.chain(parameters(item.parameters).map(|at| (at, "abcdeijmnpqrstuvw"))) {
            alphabets.entry(tree.text(at)).or_insert(alphabet);
        }
    }
    let is_name = |&at: &usize| match language {
        Language::Ptx => {
            tree.kind(at) == Some(TokenKind::Word) && !tree.text(at).contains(['.', '%']) && tree.text(at).len() > 4
        }
        _ => tree.is_identifier(at) && !tree.text(at).starts_with("__builtin_") && tree.text(at) != "main",
    };
    // While much of a library is left, its names are tied to each other and to the compiler in too many ways.
    let library = tree.tokens.iter().filter(|token| token.library && tree.tokens.len() > LARGE);
    let public: FxHashSet<&SmolStr> = library.map(|token| &token.text).collect();
    let mut taken: FxHashSet<SmolStr> = tree.tokens.iter().map(|token| token.text.clone()).collect();
    let mut counters: FxHashMap<&str, usize> = FxHashMap::default();
    let (mut declared, mut others) = (Vec::new(), Vec::new());
    for old in (0..tree.tokens.len())
        .filter(is_name)
        .map(|at| &tree.tokens[at].text)
        .unique()
        .filter(|old| old.len() > 1 && !public.contains(old))
    {
        let alphabet = alphabets.get(old.as_str()).copied();
        let letters = alphabet.unwrap_or("abcdeijmnpqrstuvw");
        let counter = counters.entry(letters).or_default();
        let mut fresh = std::iter::repeat_with(|| {
            let (round, letter) = (*counter / letters.len(), *counter % letters.len());
            *counter += 1;
            SmolStr::from(format!(
                "{}{}",
                &letters[letter..=letter],
                if round == 0 { String::new() } else { (round + 1).to_string() }
            ))
        });
        let Some(new) = fresh.find(|new| taken.insert(new.clone())) else { continue };
        (if alphabet.is_some() { &mut declared } else { &mut others }).push((old.clone(), new));
    }
    // A string that could not be emptied may only need its length.
    let is_text = |&at: &usize| {
        tree.text(at).starts_with('"')
            && tree.text(at).len() > 3
            && tree.text(at + 1) != "("
            && !(1..=3).any(|back| words::is_asm(tree.text(at.wrapping_sub(back))))
    };
    let strings = (0..tree.tokens.len())
        .filter(is_text)
        .map(|at| &tree.tokens[at].text)
        .unique()
        .filter(|text| !alphabets.contains_key(text.trim_matches('"')) && !public.contains(text));
    others.extend(strings.map(|text| (text.clone(), format!("\"{}\"", "x".repeat(text.len() - 2)).into())));
    (declared, others)
}
