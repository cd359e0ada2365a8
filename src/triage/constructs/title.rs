//! A title that names the construct, so that a person can search for it.
//!
//! A title goes into lists and messages, so it holds only words of the language, of the toolkit and of ciccada.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{Occurrence, Rarity, Word, occurrences, ptx, words_of};
use crate::syntax::words::{is_class_key, is_keyword};
use crate::syntax::{Language, Source, TokenKind};
use crate::triage::Analysis;
use crate::verdict::{Failure, Kind, Stage};

const MOST_NAMED: usize = 3;
/// With fewer unusual constructs than this, a title also says what stands around them.
const FEWEST_NAMED: usize = 2;
const PRAGMAS: [&str; 4] = ["#pragma pack", "#pragma unroll", "#pragma nv_", "#pragma GCC"];
/// They only bring values to the instruction that matters, and keep its result alive.
const MOVES: [&str; 6] = ["mov", "ld", "st", "cvta", "ret", "exit"];
/// Patterns over the tokens of a case, which are joined by spaces. The most telling come first.
const SHAPES: [(&str, &str); 16] = [
    ("virtual base", r"[:,] (public |private |protected )?virtual "),
    ("inherited constructor", r"using \w+ :: \w+ ;"),
    ("large array", r"\[ \d{6,} \]"),
    ("explicit specialization", r"template < > "),
    ("explicit instantiation", r"template [^<]"),
    ("default argument", r"\w \( [^(){};]* = [^;{]*\) [;{]"),
    (
        "variable template",
        r"template < [^(){};]*> (__\w+ |constexpr |static |const )*(auto|int|long|bool|[A-Z]\d*) \w+ [=;{]",
    ),
    ("kernel template", r"template < [^{};]*> __global__"),
    ("lambda", r"(^|[^\w\])>] |return )\[ (\w+ |[&=,*] )*\] [({<_]"),
    ("kernel launch", r"<<<"),
    ("class template", r"template < [^(){};]*> (struct|class|union) "),
    ("function template", r"template < [^(){};]*> [^(){};=]*\("),
    ("kernel parameter", r"__global__ void \w+ \( [^)]"),
    ("device function", r"__device__ [^(){};=]*\("),
    ("array", r"\w \["),
    ("class", r"\b(struct|class) \w+ [:{]"),
];

impl Analysis {
    /// Only a reduced case says which constructs matter. Until then the signature's own title stands.
    pub fn title(&self) -> String {
        if !self.is_minimized || self.failure.kind == Kind::WrongCode {
            return self.failure.title.clone();
        }
        title(&self.failure, &self.case.sources, self.ptx.as_deref())
    }
}

fn title(failure: &Failure, sources: &[Source], ptx: Option<&str>) -> String {
    static BLANKS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b_(,? _)*\b").expect("a valid pattern"));
    let is_crash = matches!(failure.kind, Kind::Signal | Kind::InternalError);
    let given_to_ptxas = ptx.filter(|_| failure.stage == Stage::Ptxas && is_crash).map(|ptx| Source::new("a.ptx", ptx));
    // Until ptxas has read it without an error, what looks like an instruction may be any text.
    let are_instructions_real = failure.stage == Stage::Ptxas && !failure.after_errors;
    let sources = given_to_ptxas.iter().chain(sources).collect_vec();
    let mut names = sources.iter().flat_map(|source| unusual(source, are_instructions_real)).unique().collect_vec();
    let all = names.clone();
    names.retain(|name| !all.iter().any(|other| other != name && other.split(' ').any(|word| word == name)));
    for shape in sources.iter().flat_map(|source| usual(source)) {
        if names.len() < FEWEST_NAMED && !names.iter().any(|name| name.contains(&shape)) {
            names.push(shape);
        }
    }
    names.truncate(MOST_NAMED);
    let symptom = BLANKS.replace_all(&failure.symptom, "…");
    let symptom = symptom.trim_end_matches(['!', '.', ' ']);
    let constructs = match &names[..] {
        [] => return format!("{}: {symptom}", failure.stage),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    };
    let comma = if failure.kind == Kind::Signal || failure.kind.is_exhaustion() { "" } else { "," };
    format!("{}: {symptom}{comma} with {constructs}", failure.stage)
}

/// The most telling first: rare constructs, the toolkit's own names, other constructs, and then plain keywords.
fn unusual(source: &Source, are_instructions_real: bool) -> Vec<String> {
    let words = words_of(&source.text, source.language());
    let rank = |Occurrence { name, rarity, .. }: &Occurrence| match name.as_str() {
        _ if *rarity == Rarity::Common => None,
        _ if name.starts_with(ptx::PREFIX) => are_instructions_real.then_some(if name.contains(" .") { 3 } else { 0 }),
        _ if name.starts_with('#') => PRAGMAS.iter().any(|known| name.starts_with(known)).then_some(1),
        _ if *rarity == Rarity::Rare => Some(0),
        // No name of the user's has these characters.
        _ if name.contains([' ', '-', '<']) || ["destructor", "ellipsis"].contains(&name.as_str()) => Some(2),
        _ if is_keyword(name) => Some(if name.starts_with('_') { 1 } else { 3 }),
        _ => is_from_toolkit(name, &words).then_some(1),
    };
    let ranked = occurrences(source).into_iter().filter_map(|found| Some((rank(&found)?, found.name)));
    ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, name)| name).collect()
}

/// A name that the reduction could not change, and that the case uses without declaring it.
fn is_from_toolkit(name: &str, words: &[Word]) -> bool {
    let text = |at: Option<usize>| at.and_then(|at| words.get(at)).map_or("", |word| word.text);
    let is_use = |at: usize| {
        let [second_last, last, next] = [at.checked_sub(2), at.checked_sub(1), Some(at + 1)].map(text);
        let follows_type = at > 0 && words[at - 1].kind == TokenKind::Word && last != "return";
        let is_call = next == "(" && at > 0 && !follows_type && !["*", "&", ">", "::", ".", "->", "~"].contains(&last);
        let is_attribute = matches!((second_last, last), ("[", "["))
            || matches!((second_last, last), ("(", "(")) && text(at.checked_sub(3)) == "__attribute__";
        let is_reserved_type = name.starts_with("__")
            && !is_class_key(last)
            && words.get(at + 1).is_some_and(|next| next.kind == TokenKind::Word || ["*", "&"].contains(&next.text));
        is_call || is_attribute || is_reserved_type || (second_last, last) == ("std", "::")
    };
    words.iter().positions(|word| word.text == name).all(is_use)
}

/// What any program may have, for a case that has little else.
fn usual(source: &Source) -> Vec<String> {
    static PATTERNS: LazyLock<Vec<Regex>> =
        LazyLock::new(|| SHAPES.iter().map(|(_, pattern)| Regex::new(pattern).expect("a valid pattern")).collect());
    if source.language() == Language::Ptx {
        let common = occurrences(source).into_iter().filter(|found| found.rarity == Rarity::Common);
        let instructions = common.map(|found| found.name).filter(|name| !name.contains(" ."));
        let is_move = |name: &String| MOVES.contains(&name.trim_start_matches(ptx::PREFIX));
        let (moves, others): (Vec<_>, Vec<_>) = instructions.partition(is_move);
        let has_unusual = occurrences(source).iter().any(|found| found.rarity != Rarity::Common);
        return if others.is_empty() && !has_unusual { moves } else { others };
    }
    let tokens = words_of(&source.text, source.language()).iter().map(|word| word.text).join(" ");
    let shapes = SHAPES.iter().zip(PATTERNS.iter()).filter(|(_, pattern)| pattern.is_match(&tokens));
    shapes.map(|((name, _), _)| (*name).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_crash(stage: Stage, name: &str, text: &str) -> String {
        let failure = Failure::new(stage, Kind::Signal, "SIGSEGV", vec![format!("{stage}+0x2be8620")]);
        title(&failure, &[Source::new(name, text)], None)
    }

    #[test]
    fn a_title_names_the_constructs_and_no_offset() {
        for (text, constructs) in [
            ("template <auto> __global__ void k() {} auto a = k<(__float128) 0>;", "__float128 and kernel template"),
            ("struct A { ~A(); }; void f() { ({ A{}; }); }", "destructor and statement expression"),
            ("using A = decltype([] {});", "lambda in decltype"),
            ("typedef int V __attribute__((vector_size(8)));", "vector_size"),
            ("__global__ void k(unsigned *a) { atomicDec(a, 7); }", "atomicDec and kernel parameter"),
            ("struct A {}; struct B : virtual A {};", "virtual and virtual base"),
        ] {
            assert_eq!(of_crash(Stage::Cicc, "a.cu", text), format!("cicc: SIGSEGV with {constructs}"));
        }
        let ptx = ".entry k { .reg .pred p; mov.b32 r, 0; @p setp.hs.u32 _, r, 0; }";
        assert_eq!(of_crash(Stage::Ptxas, "a.ptx", ptx), "ptxas: SIGSEGV with PTX setp");
    }

    #[test]
    fn every_case_of_the_catalogue_has_a_construct_to_name() {
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/known")).unwrap() {
            let path = file.unwrap().path();
            let (name, text) = (path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
            let title = of_crash(Stage::Ptxas, name, &text);
            println!("{name}: {title}");
            assert!(title.contains(" with "), "{name}");
        }
    }

    #[test]
    fn a_title_has_none_of_the_users_names() {
        for text in [
            "struct payroll { payroll(); }; int f() { payroll(); }",
            "int payroll(int); int a = payroll(1);",
            "enum { payroll }; struct __payroll {}; __payroll a; int *payroll2();",
            "#pragma payroll\nvoid f() { asm(\"payroll.secret %0;\"); a.payroll(); }",
            "namespace payroll { struct Größe_payroll {}; }",
        ] {
            assert!(!of_crash(Stage::Cicc, "a.cu", text).contains("payroll"), "{text}");
        }
    }

    #[test]
    fn what_a_message_has_lost_is_one_ellipsis() {
        let failure = Failure::new(Stage::Host, Kind::BadOutput, "is_x must be aligned to _, _, _", Vec::new());
        let title = title(&failure, &[Source::new("a.cu", "#pragma pack(1)\nint a;")], None);
        assert_eq!(title, "host: is_x must be aligned to …, with #pragma pack");
    }
}
