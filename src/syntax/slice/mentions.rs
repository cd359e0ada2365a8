//! Which scopes a word can refer to, to judge by what stands before it.

use crate::syntax::words;

/// How a word is mentioned. Keeping the scopes apart stops a local `value` or a member `get` from pulling in a library's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mention {
    InFile,
    InNamespace,
    InClass,
    /// The compiler has resolved it. It does not name the specializations, constructors and using-declarations involved.
    Resolved,
    /// In any way that can mean a class.
    AsType,
}

pub const KINDS_OF_MENTION: usize = 5;
pub const RESOLVED: &[Mention] = &[Mention::Resolved, Mention::AsType];
pub const ANYWHERE: &[Mention] = &[Mention::InFile, Mention::InNamespace, Mention::InClass, Mention::AsType];

/// The position of each word of `code`, the word, and the scopes that it may refer to. A word that the
/// language implies has no position. `is_own` says which unqualified words stay within the function or class.
pub fn mentions<'a>(
    code: &[&'a str],
    sees_namespaces: bool,
    is_own: impl Fn(&str) -> bool,
) -> Vec<(Option<usize>, &'a str, &'static [Mention])> {
    let text = |at: usize| code.get(at).copied().unwrap_or_default();
    let sees_namespaces = sees_namespaces || code.contains(&"namespace");
    let has_foreign_types = code.contains(&"::");
    let mut found = Vec::new();
    for (at, &word) in code.iter().enumerate() {
        let before = |distance: usize| text(at.wrapping_sub(distance));
        let binds = word == "[" && (before(1) == "auto" || before(2) == "auto" && before(1).starts_with('&'));
        let implied = words::implied_names(if binds { "auto [" } else { word });
        let scopes = if word.ends_with("_ordering") { &[Mention::InClass] } else { ANYWHERE };
        found.extend(implied.iter().map(|name| (None, *name, scopes)));
        if !word.starts_with(|c: char| c.is_alphabetic() || c == '_') || words::is_keyword(word) {
            continue;
        }
        let scopes = match before(1 + usize::from(before(1) == "template")) {
            "." => &[Mention::InClass],
            // After anything else, the arrow may lead to a type.
            "->" if !matches!(before(2), ")" | "}" | "&" | "&&") && !words::is_keyword(before(2)) => {
                &[Mention::InClass]
            }
            "::" => ANYWHERE,
            _ if is_own(word) => &[Mention::InClass],
            // A call finds functions in the namespaces of its arguments.
            _ if sees_namespaces || has_foreign_types && text(at + 1) == "(" => ANYWHERE,
            _ => &[Mention::InFile, Mention::InClass, Mention::AsType],
        };
        found.push((Some(at), word, scopes));
    }
    found
}
