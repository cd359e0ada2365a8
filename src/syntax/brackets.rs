//! Pairs brackets, the angle brackets of templates among them.

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;

use super::{Token, TokenKind, words};

/// Compilers give up long before this (clang at 256).
pub const MAX_NESTING: usize = 2_000;

/// How far a template's header is looked for and read, which keeps pairing linear in time.
const NESTED_ANGLES: usize = 8;
const LONGEST_HEADER: usize = 200;
pub(super) const UNPAIRED: u32 = u32::MAX;

pub fn check_nesting(tokens: &[Token]) -> Result<()> {
    let mut depth = 0usize;
    for token in tokens {
        match token.text.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        ensure!(depth <= MAX_NESTING, "brackets nest more than {MAX_NESTING} deep, which is the limit");
    }
    Ok(())
}

/// For each token the position of its partner, or `UNPAIRED`.
pub(super) fn pair(tokens: &[Token]) -> Vec<u32> {
    let mut partners = vec![UNPAIRED; tokens.len()];
    let mut open: Vec<usize> = Vec::new();
    let mut templates: FxHashSet<&str> = FxHashSet::default();
    for (at, token) in tokens.iter().enumerate() {
        let opener = match (token.kind, token.text.as_str()) {
            (TokenKind::FileStart, _) => {
                open.clear();
                continue;
            }
            (TokenKind::Punctuation, _)
                if at > 0 && tokens[at - 1].is("operator") && token.text.contains(['<', '>']) =>
            {
                continue;
            }
            (TokenKind::Punctuation, text @ ("(" | "[" | "{" | "<<<" | "<")) => {
                let header = open.iter().rev().take_while(|&&outer| tokens[outer].is("<")).take(NESTED_ANGLES);
                let header = header.copied().find(|&outer| tokens[outer - 1].is("template"));
                if text != "<" || opens_template(tokens, at, header, &templates) {
                    open.push(at);
                }
                continue;
            }
            (_, ">") => "<",
            (_, ")") => "(",
            (_, "]") => "[",
            (_, "}") => "{",
            (_, ">>>") => "<<<",
            (_, ";") => "",
            _ => continue,
        };
        // A `<` still open here was a comparison.
        while opener != "<" && open.last().is_some_and(|&top| tokens[top].is("<")) {
            open.pop();
        }
        if let Some(top) = open.pop_if(|top| tokens[*top].is(opener)) {
            partners[top] = at as u32;
            partners[at] = top as u32;
            templates.extend((opener == "<").then(|| tokens[top - 1].text.as_str()));
        }
    }
    partners
}

/// People write `a < b` and `a<b>`, and the preprocessor keeps their spaces. Formatters get that wrong,
/// and in a template's `header` one wrong guess would merge whole declarations. So a name is a template
/// however it is spaced once it has been one.
fn opens_template(tokens: &[Token], at: usize, header: Option<usize>, templates: &FxHashSet<&str>) -> bool {
    let Some(before) = at.checked_sub(1).map(|at| &tokens[at]) else { return false };
    if let Some(header) = header.filter(|_| before.is_identifier()) {
        let declares_value = |near: &[Token]| {
            let is_typed = near[0].kind == TokenKind::Word && !matches!(near[0].text.as_str(), "class" | "typename");
            is_typed && near[1].text == before.text && matches!(near[2].text.as_str(), "," | "=")
        };
        if tokens[header..at].windows(3).take(LONGEST_HEADER).any(declares_value) {
            return false;
        }
    }
    let may_be_type = at > 1 && !matches!(tokens[at - 2].text.as_str(), "(" | "." | "->");
    if before.is_identifier() && (header.is_some() || may_be_type) && templates.contains(before.text.as_str()) {
        return true;
    }
    let spaced = tokens[at].space_before && tokens[at].space_after;
    let ends_operator_name = at > 1 && tokens[at - 2].is("operator") || at > 2 && tokens[at - 3].is("operator");
    let opens_lambda_template = before.is("]") && tokens.get(at + 1).is_some_and(|next| words::is_keyword(&next.text));
    before.is("template")
        || words::is_cast(&before.text)
        || !spaced && (before.is_identifier() || ends_operator_name || opens_lambda_template)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::lex_cpp;

    #[test]
    fn comparisons_are_not_brackets() {
        assert_eq!(pair(&lex_cpp("A<N < 3> x;"))[1], 5);
        assert!(pair(&lex_cpp("i<n; j>m;")).iter().all(|&partner| partner == UNPAIRED));
    }

    #[test]
    fn a_templates_header_ends_at_its_own_bracket_however_it_is_spaced() {
        for text in ["template <int N, If<N<2, int> = 0>", "template <class T = If<1>, If < Is<T> && Yes, int > = 0>"] {
            let partners = pair(&lex_cpp(text));
            assert_eq!(partners[1] as usize, partners.len() - 1, "{text}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(check_nesting(&lex_cpp(&"(".repeat(MAX_NESTING))).is_ok());
        assert!(check_nesting(&lex_cpp(&"(".repeat(MAX_NESTING + 1))).is_err());
    }
}
