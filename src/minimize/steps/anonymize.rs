//! Replaces the user's identifiers, strings and comments, since people reduce proprietary code.

mod assembly;

use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use self::assembly::Assembly;
use crate::minimize::Reducer;
use crate::syntax::{ItemKind, Language, Span, Token, TokenKind, Tree, pieces};

const LARGE: usize = 2_000;

type Renaming = (SmolStr, SmolStr);

/// Puts one token with this text in the place of a span.
#[derive(Clone)]
struct Rewrite {
    span: Span,
    text: String,
}

impl Reducer<'_> {
    pub fn anonymize(&mut self) -> Result<()> {
        if matches!(self.language, Language::Lists | Language::Text) {
            return Ok(());
        }
        let removals = comment_rewrites(&self.tree, self.language, |_| " ".into());
        self.apply_where_possible(vec![removals], rewritten, "comments")?;
        let maskings = comment_rewrites(&self.tree, self.language, assembly::with_words_masked);
        self.apply_where_possible(vec![maskings], rewritten, "comments")?;
        let assembly = Assembly::of(&self.tree);
        let (declared, others) = renamings(&self.tree, self.language, &assembly);
        self.apply_where_possible(vec![others, declared], |tokens, group| renamed(tokens, group, &assembly), "names")?;
        let (assembly, accented) = (Assembly::of(&self.tree), accented_renamings(&self.tree));
        self.apply_where_possible(vec![accented], |tokens, group| renamed(tokens, group, &assembly), "names")
    }

    /// Tries each group at once, the last first, and halves one that the failure or the compiler will not give up.
    fn apply_where_possible<T: Clone>(
        &mut self,
        mut groups: Vec<Vec<T>>,
        apply: impl Fn(&[Token], &[T]) -> Vec<Token>,
        pass: &str,
    ) -> Result<()> {
        groups.retain(|group| !group.is_empty());
        let (start, mut accepted) = (self.tree.tokens.clone(), Vec::new());
        while let Some(mut group) = groups.pop() {
            if self.attempt(apply(&start, &[accepted.as_slice(), &group].concat()), pass)? {
                accepted.extend(group);
            } else if group.len() > 1 {
                let second = group.split_off(group.len() / 2);
                groups.extend([second, group]);
            }
        }
        Ok(())
    }
}

/// The lexer drops comments, but for those in the text of inline assembly and on the line of a directive.
fn comment_rewrites(tree: &Tree, language: Language, replacement: impl Fn(&str) -> String) -> Vec<Rewrite> {
    let in_assembly = assembly::literals(tree).filter_map(|span| {
        let old = assembly::joined(span.clone().map(|at| tree.text(at)));
        let new = assembly::with_comments_replaced(&old, &replacement);
        (new != old).then(|| Rewrite { span, text: format!("\"{}\"", new.trim_matches(' ')) })
    });
    let directives = (0..tree.tokens.len()).filter(|&at| tree.kind(at) == Some(TokenKind::Directive));
    let in_directives = directives.filter_map(|at| {
        // Without its first character, the line is no directive to the lexer, and is cut into pieces.
        let (first, rest) = tree.text(at).split_at_checked(1)?;
        let replace = |(kind, piece): (TokenKind, &str)| match kind {
            TokenKind::Space if piece.starts_with('/') => replacement(piece),
            // The one string of a PTX directive is the path in `.file`.
            TokenKind::Quoted if language == Language::Ptx => "\"repro.cu\"".to_owned(),
            _ => piece.to_owned(),
        };
        let text = format!("{first}{}", pieces(rest, Language::Cpp).map(replace).join("").trim_end());
        (text != tree.text(at)).then(|| Rewrite { span: at..at + 1, text })
    });
    in_assembly.chain(in_directives).collect()
}

fn rewritten(tokens: &[Token], rewrites: &[Rewrite]) -> Vec<Token> {
    let (mut result, mut copied) = (Vec::new(), 0);
    for Rewrite { span, text } in rewrites.iter().sorted_by_key(|rewrite| rewrite.span.start) {
        result.extend_from_slice(&tokens[copied..span.start]);
        result.push(Token { text: text.into(), ..tokens[span.start].clone() });
        copied = span.end;
    }
    result.extend_from_slice(&tokens[copied..]);
    result
}

fn renamed(tokens: &[Token], group: &[Renaming], assembly: &Assembly) -> Vec<Token> {
    let new: FxHashMap<&str, &str> = group.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();
    let rename = |(at, token): (usize, &Token)| {
        let text = match token.kind {
            TokenKind::FileStart => None,
            _ if assembly.positions.contains(&at) => Some(
                assembly::with_names_replaced(&token.text, &assembly.declared, |name| new.get(name).copied()).into(),
            ),
            _ => new.get(token.text.as_str()).map(|&new| new.into()).or_else(|| {
                // A name that is looked up at run time stands in a string too.
                new.get(token.text.strip_prefix('"')?.strip_suffix('"')?).map(|new| format!("\"{new}\"").into())
            }),
        };
        Token { text: text.unwrap_or_else(|| token.text.clone()), ..token.clone() }
    };
    tokens.iter().enumerate().map(rename).collect()
}

/// A string literal of the same type and length that says nothing.
fn masked_string(literal: &str) -> Option<SmolStr> {
    let (prefix, rest) = literal.split_once('"')?;
    let (content, suffix) = rest.rsplit_once('"').filter(|(content, _)| content.len() > 1)?;
    let content = if prefix.ends_with('R') { content.split_once('(')?.1.rsplit_once(')')?.0 } else { content };
    let masked = format!("{}\"{}\"{suffix}", prefix.trim_end_matches('R'), "x".repeat(content.len()));
    (masked != literal).then(|| masked.into())
}

/// Those of names that the text declares, which are nearly sure to work, and the rest.
fn renamings(tree: &Tree, language: Language, assembly: &Assembly) -> (Vec<Renaming>, Vec<Renaming>) {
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
    taken.extend(assembly.words.iter().map(SmolStr::from));
    let mut counters: FxHashMap<&str, usize> = FxHashMap::default();
    let (mut declared, mut others) = (Vec::new(), Vec::new());
    for old in (0..tree.tokens.len())
        .filter(is_name)
        .map(|at| tree.tokens[at].text.clone())
        .chain(assembly.declared.iter().map(SmolStr::from))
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
        (if alphabet.is_some() { &mut declared } else { &mut others }).push((old, new));
    }
    // A string that could not be emptied may only need its length.
    let is_text = |&at: &usize| {
        tree.kind(at) == Some(TokenKind::Quoted) && tree.text(at + 1) != "(" && !assembly.positions.contains(&at)
    };
    let strings = (0..tree.tokens.len())
        .filter(is_text)
        .map(|at| &tree.tokens[at].text)
        .unique()
        .filter(|text| !alphabets.contains_key(text.trim_matches('"')) && !public.contains(text));
    others.extend(strings.filter_map(|text| Some((text.clone(), masked_string(text)?))));
    (declared, others)
}

/// A name that could not be replaced may only need a letter beyond ASCII. Both spellings of a name get the same new one.
fn accented_renamings(tree: &Tree) -> Vec<Renaming> {
    static BEYOND_ASCII: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[^\x00-\x7f]|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}").expect("a valid pattern"));
    let names = tree.tokens.iter().filter(|token| token.kind == TokenKind::Word && BEYOND_ASCII.is_match(&token.text));
    let names = names.map(|token| &token.text).unique().collect_vec();
    let outline = |name: &str| BEYOND_ASCII.replace_all(name, "?").into_owned();
    let outlines = names.iter().map(|name| outline(name)).unique().collect_vec();
    let renaming = |&name: &&SmolStr| match outlines.iter().position(|other| *other == outline(name)) {
        Some(index @ 1..) => (name.clone(), format!("é{}", index + 1).into()),
        _ => (name.clone(), "é".into()),
    };
    names.iter().map(renaming).filter(|(old, new)| old != new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::minimize::{Silent, tokens_of};
    use crate::syntax::Source;

    #[test]
    fn a_name_that_must_go_beyond_ascii_keeps_one_letter() {
        let text = r"struct payé {}; void f(pay\u00e9);";
        assert_eq!(anonymized("a.cu", text, "é {").replace('\n', " ").trim(), "struct é {}; void f(a);");
        let both = accented_renamings(&Tree::new(crate::syntax::lex_cpp(text), Language::Cpp));
        assert_eq!(both.iter().map(|(_, new)| new.as_str()).collect_vec(), ["é", "é"]);
    }

    /// Under an oracle that only wants `needed` to stay.
    fn anonymized(name: &str, text: &str, needed: &str) -> String {
        let oracle = |sources: &[Source]| sources[0].text.contains(needed);
        let mut reducer = Reducer::new(tokens_of(&[Source::new(name, text)]), &oracle, &Silent, 1).unwrap();
        reducer.anonymize().unwrap();
        reducer.sources().remove(0).text
    }

    #[test]
    fn no_comment_string_or_name_hides_in_assembly_or_a_directive() {
        let text = r#"
            #pragma unroll /* secret */ 2 // secret
            int secret_total;
            auto s = u8"secret"; auto r = R"(secret)";
            void f() {
              asm volatile(".reg .b32 secret_sum; // secret\n" "secret_loop: ld.u32 secret_sum, [secret_total];");
              asm("exit; /* secret %3 */");
            }"#;
        insta::assert_snapshot!(anonymized("a.cu", text, "%3"), @r#"
        #pragma unroll   2
        int a;
        auto s = u8"xxxxxx";
        auto r = "xxxxxx";
        void f() {
          asm volatile(".reg .b32 b;  \nc: ld.u32 b, [a];");
          asm("exit; /* xxxxxx %3 */");
        }
        "#);
    }

    #[test]
    fn ptx_loses_its_paths() {
        let text = ".target sm_80 // secret\n.file 1 \"/home/secret/a.cu\"\n";
        assert_eq!(anonymized("a.ptx", text, ""), ".target sm_80\n.file 1 \"repro.cu\"\n");
    }
}
