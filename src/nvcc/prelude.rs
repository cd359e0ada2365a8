//! Of the megabyte of headers that nvcc puts before every file, the few lines that one file uses.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::syntax::{Language, Slicer, TokenKind, Tree, lex_cpp, pieces, spell};
use crate::verdict::Diagnostic;

/// The front end looks these up whatever the program says.
const ALWAYS: [&str; 5] = ["size_t", "ptrdiff_t", "std", "::", "initializer_list"];
/// What the code generated for the host, and the headers that it includes, take for granted.
const FOR_HOST_CODE: [&str; 22] = [
    "::",
    "forward",
    "::",
    "move",
    "__nv_lambda_preheader_injection",
    "__cudaLaunchKernel_helper",
    "__cudaGetKernel",
    "__cudaLaunchKernel",
    "__cudaLaunchKernel_ptsz",
    "exit",
    "dim3",
    "uint3",
    "cudaStream_t",
    "cudaError_t",
    "cudaKernel_t",
    "CUstream_st",
    "cudaLaunchKernel",
    "atexit",
    "cudaRoundMode",
    "malloc",
    "free",
    "memcpy",
];

/// `assert` needs these. The host preprocessor does not list them, and the front end's has none of its own.
const BUILT_IN_MACROS: [(&str, &str); 2] = [("__FILE__", "\"repro.cu\""), ("__LINE__", "1")];

/// The name under which diagnostics know it.
pub const FILE: &str = "prelude.h";

/// The stub that nvcc generates includes host versions of some math functions, which need all of
/// `<math.h>`. This is the include guard of their header.
pub(super) const WITHOUT_HOST_MATH: &str = "-D__COMMON_FUNCTIONS_H__";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    Slim,
    /// With what the code that nvcc generates for the host needs.
    ForHostCode,
    Whole,
}

pub(super) struct Prelude {
    slicer: Slicer,
    /// For each item, its text before its members and after them.
    texts: Vec<[Box<str>; 2]>,
    parents: Vec<Option<u32>>,
    /// Each macro's `#define` line. The front end has a preprocessor of its own, which expands them.
    macros: FxHashMap<SmolStr, Box<str>>,
}

impl Prelude {
    /// From the output of the host preprocessor under `-dD`.
    pub fn new(preprocessed: &str) -> Self {
        let built_in = BUILT_IN_MACROS
            .iter()
            .map(|(name, value)| (SmolStr::from(*name), format!("#define {name} {value}").into()));
        let mut macros: FxHashMap<SmolStr, Box<str>> = built_in.collect();
        let mut tokens = lex_cpp(preprocessed);
        tokens.retain(|token| {
            let mut words = token.text.split([' ', '(']);
            match (token.kind, words.next(), words.next()) {
                (TokenKind::Directive, Some("#define"), Some(name)) => {
                    drop(macros.insert(name.into(), token.text.as_str().into()))
                }
                (TokenKind::Directive, Some("#undef"), Some(name)) => drop(macros.remove(name)),
                _ => return token.kind != TokenKind::Directive || token.text.starts_with("#pragma"),
            }
            false
        });
        let tree = Tree::new(tokens, Language::Cpp);
        let texts = tree.items.iter().map(|item| {
            let parts = if item.is_local { [0..0, 0..0] } else { tree.own_parts(item) };
            parts.map(|span| spell(&tree.tokens[span]).into())
        });
        let parents = tree.items.iter().map(|item| item.parent.map(|parent| parent as u32)).collect();
        Self { slicer: Slicer::new(&tree), texts: texts.collect(), parents, macros }
    }

    /// `source` behind what it needs, ready for the front end.
    pub fn prepend(&self, name: &str, source: &str, cut: Cut) -> String {
        let mut code: Vec<&str> =
            ALWAYS.iter().chain(FOR_HOST_CODE.iter().filter(|_| cut != Cut::Slim)).copied().collect();
        let (mut expanded, mut definitions, mut unread) = (FxHashSet::default(), String::new(), vec![source]);
        while let Some(text) = unread.pop() {
            for (kind, piece) in pieces(text, Language::Cpp) {
                match kind {
                    TokenKind::Directive => unread.push(&piece[1..]),
                    TokenKind::Word | TokenKind::Punctuation => code.push(piece),
                    _ => {}
                }
                if let Some(definition) = self.macros.get(piece).filter(|_| expanded.insert(piece)) {
                    let _ = writeln!(definitions, "#ifndef {piece}\n{definition}\n#endif");
                    unread.push(&definition[1..]);
                }
            }
        }
        let mut text = format!("# 1 \"{FILE}\" 1 3\n");
        let mut open: Vec<usize> = Vec::new();
        let live = self.slicer.live([], &code);
        for index in (0..self.texts.len()).filter(|&index| live[index] || cut == Cut::Whole) {
            while let Some(ended) = open.pop_if(|outer| self.parents[index] != Some(*outer as u32)) {
                text.push_str(&self.texts[ended][1]);
            }
            text.extend(["\n", &self.texts[index][0]]);
            open.push(index);
        }
        text.extend(open.iter().rev().map(|&ended| &*self.texts[ended][1]).chain(["\n"]));
        format!("# 1 \"{name}\"\n{text}{definitions}# 1 \"{name}\" 2\n{source}\n")
    }
}

/// Where the source starts in a text from [`Prelude::prepend`].
pub(super) fn length_in(text: &str, name: &str) -> usize {
    text.find(&format!("# 1 \"{name}\" 2\n")).unwrap_or(0)
}

/// Whether an error may be the slicer's and say nothing of the source: one inside the prelude, or a
/// name that generated code misses.
pub(super) fn is_to_blame_for(found: &Diagnostic) -> bool {
    let is_generated = [".cudafe1.", "/crt/", "nvcc_internal"].iter().any(|part| found.file.contains(part));
    found.file == FILE && found.instantiations.is_empty()
        || is_generated
            && ["not declared", "not been declared", "not a member of 'std"]
                .iter()
                .any(|words| found.message.contains(words))
}

/// The `#include` lines of a source, and the source with blank lines in their place.
pub(super) fn split_includes(source: &str) -> (String, String) {
    let (mut includes, mut rest) = (String::new(), String::with_capacity(source.len()));
    for line in source.lines() {
        let is_include =
            line.trim_start().strip_prefix('#').is_some_and(|directive| directive.trim_start().starts_with("include"));
        if is_include {
            includes.extend([line, "\n"]);
        }
        rest.extend([if is_include { "" } else { line }, "\n"]);
    }
    (includes, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macro_may_use_the_file_and_the_line() {
        let text = Prelude::new("#define HERE __FILE__, __LINE__\n").prepend("a.cu", "f(HERE);", Cut::Slim);
        assert!(text.contains("#define __FILE__ ") && text.contains("#define __LINE__ "));
    }

    #[test]
    fn only_what_the_source_reaches_is_kept() {
        let prelude =
            Prelude::new("#define TWO two()\n#define ONE 1\nnamespace n { int two(); int three(); }\nint four();");
        let text = prelude.prepend("a.cu", "int x = n::TWO;", Cut::Slim);
        assert!(text.contains("int two();") && text.contains("#define TWO"));
        assert!(!text.contains("three") && !text.contains("four") && !text.contains("ONE"));
    }
}
