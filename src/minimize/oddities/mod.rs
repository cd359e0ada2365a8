//! What deleting leaves behind, and no person would write. An engineer who meets it doubts the whole report.

mod results;
mod values;

use super::edit::Edit;
use crate::syntax::{Item, Tree};

pub(super) struct Oddity {
    /// The most natural first. The oracle decides.
    pub repairs: Vec<Edit>,
}

impl Oddity {
    fn new(repairs: impl IntoIterator<Item = Edit>) -> Self {
        Self { repairs: repairs.into_iter().collect() }
    }
}

/// The gravest first.
pub(super) fn oddities(tree: &Tree) -> Vec<Oddity> {
    const KINDS: [fn(&Tree) -> Vec<Oddity>; 9] = [
        values::made_up_pointers,
        values::null_arguments,
        values::null_addresses,
        results::missing_returns,
        values::unset_variables,
        values::divisions_by_zero,
        values::launches_without_block,
        results::discarded_values,
        results::empty_statements,
    ];
    KINDS.iter().flat_map(|find| find(tree)).collect()
}

fn function_around(tree: &Tree, at: usize) -> Option<&Item> {
    tree.definitions().filter(|&(_, body)| tree.group(body).contains(&at)).map(|(function, _)| function).last()
}

/// One that the text does not have.
fn fresh_name(tree: &Tree) -> String {
    let letters = "pqrstuvwxyz".chars().map(String::from);
    let mut names = letters.chain((2..).map(|number| format!("p{number}")));
    names.find(|name| tree.occurrences(name).is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::minimize::tokens_of;
    use crate::syntax::{Language, Source, Token, lex_cpp};

    fn tree(text: &str) -> Tree {
        Tree::new(tokens_of(&[Source::new("a.cu", text)]), Language::Cpp)
    }

    #[test]
    fn each_oddity_has_a_natural_repair() {
        let words = |tokens: &[Token]| tokens.iter().map(|token| &token.text).join(" ");
        for (text, expected) in [
            ("void k() { x = ((A *) 0)[7]; }", "void k(A *p) { x = p[7]; }"),
            (
                "void f() { g((A *) nullptr); } void h(int a) { f(); }",
                "void f(A *p) { g(p); } void h(A *p, int a) { f(p); }",
            ),
            ("int a = f(static_cast<A *>(0));", "A *p; int a = f(p);"),
            ("void k(long a) { *(int *) a = f(a); }", "void k(int *p, long a) { *p = f(a); }"),
            ("void f(A *a) { a->b(); } void g() { f(0); }", "void f(A *a) { a->b(); } void g(A *p) { f(p); }"),
            ("int f(int a) { g(a); }", "int f(int a) { return g(a); }"),
            ("int f(int a) { g(a); }", "void f(int a) { g(a); }"),
            ("A f(int a) { if (a) return b; }", "A f(int a) { if (a) return b; return {}; }"),
            ("int f() {} void g() { f(); }", "int f(int p) { return p; } void g(int p) { f(p); }"),
            ("A &f(A &a) { for (;;); }", "A &f(A &a) { return a; }"),
            ("auto l = []() -> int {};", "auto l = []() -> int { return 0; };"),
            ("void f() { int a; int v[a]; } void g() { f(); }", "void f(int a) { int v[a]; } void g(int a) { f(a); }"),
            ("void f() { A *a = 0; a->b(); }", "void f(A *a) { a->b(); }"),
            ("void k() { atomicAdd(0, 1); }", "void k(int *p) { atomicAdd(p, 1); }"),
            ("int a = b % 0;", "int a = b % 2;"),
            ("void f() { k<<<1>>>(); }", "void f() { k<<<1, 1>>>(); }"),
            ("void f(int v) { sizeof v; }", "auto f(int v) { return sizeof v; }"),
            ("__global__ void k() { V{}; }", "__global__ void k() { auto p = V{}; }"),
            ("void f() { [=] { b; }(); }", "void f() { [=] { return b; }(); }"),
            ("__global__ void k(); void f() { k<1>; }", "__global__ void k(); void f() { k<1><<<1, 1>>>(); }"),
            ("void f() { g();; }", "void f() { g(); }"),
        ] {
            let tree = tree(text);
            let repairs = oddities(&tree).into_iter().flat_map(|oddity| oddity.repairs);
            let repaired = repairs.map(|repair| words(&repair.apply(&tree.tokens)[1..])).collect_vec();
            assert!(repaired.contains(&words(&lex_cpp(expected))), "{text}: {repaired:#?}");
            assert_eq!(oddities(&self::tree(expected)).len(), 0, "{expected}");
        }
    }

    #[test]
    fn ordinary_code_has_none() {
        for text in [
            "int main() {} struct A { A() {} ~A() {} operator int() { throw 1; } }; auto f() {}",
            "int f(int a) { if (a) return 1; else { return 2; } }",
            "void f(int *p) { int a, b; a = 1; g(&b); int c; asm(\"\" : \"=r\"(c)); *(char *) p = a + c; }",
            "void f() { __shared__ int a; g(a); int b; (void) b; }",
            "int f() { return ({ 1; }); } template <class T> concept C = requires(T a) { a; };",
            "void f() { for (;;); while (g()); }",
        ] {
            assert_eq!(oddities(&tree(text)).len(), 0, "{text}");
        }
    }
}
