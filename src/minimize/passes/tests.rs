//! Each pass must offer the program that it exists for.

use super::*;
use crate::syntax::{lex_cpp, print};

fn offers(pass: &str, before: &str, after: &str) {
    let (tree, knowledge) = (Tree::new(tokens_of(&[Source::new("a.cu", before)]), Language::Cpp), Knowledge::default());
    let pass = CPP.iter().find(|known| known.name == pass).unwrap();
    let compact = |text: &str| text.split_whitespace().join("");
    let results = (pass.edits)(&Input { tree: &tree, knowledge: &knowledge })
        .iter()
        .map(|edit| print(&edit.apply(&tree.tokens)[1..], Language::Cpp))
        .collect_vec();
    let wanted = compact(&print(&lex_cpp(after), Language::Cpp));
    assert!(
        results.iter().any(|result| compact(result) == wanted),
        "{} does not give `{after}`:\n{}",
        pass.name,
        results.join("--\n")
    );
}

#[test]
fn deletions() {
    offers("bodies", "A::A() : x(1) { f(); }", "A::A() {}");
    offers("statements", "void f() { if (a) b(); c(); }", "void f() { if (a); c(); }");
    offers("unused declarations", "void f() { int a; int b; g(b); }", "void f() { int b; g(b); }");
    offers("declarations with their uses", "int a; void f() { a++; g(); }", "void f() { g(); }");
    offers("qualifiers", "[[nodiscard]] int f();", "int f();");
    offers("lists", "int a[] = {1, 2, 3};", "int a[] = {1, 3};");
    offers("tokens", "int a = (1);", "int a = 1;");
}

#[test]
fn scopes_are_flattened() {
    offers("control flow", "void f() { for (const C &c : all) g(c); }", "void f() { { C c; g(c); } }");
    offers("control flow", "void f() { auto l = [] { g(); }; }", "void f() { g(); }");
    offers("namespaces", "namespace n { int a; } int b = n::a;", "int a; int b = a;");
    offers("classes", "struct A { long v; }; long f(A a) { return a.v; }", "long f(long a) { return a; }");
    offers("classes", "struct B { int v; }; struct D : B { int w; };", "struct D { int v; int w; };");
}

#[test]
fn names_are_written_out() {
    offers("aliases", "template <class T> using P = T *; P<int> p;", "int *p;");
    offers("aliases", "using A = int[2]; A x;", "int x[2];");
    offers("templates", "template <class T> struct A { T v; }; A<char> a;", "struct A { char v; }; A a;");
    offers(
        "templates",
        "template <class T> void f(T t) { ++t; } void g(double d) { f(d); }",
        "void f(double t) { ++t; } void g(double d) { f(d); }",
    );
    offers("types", "typename A<char>::type x;", "char x;");
    offers("variables", "void f(int *p) { p[1] = *p; }", "void f(int p) { p = p; }");
    offers("variables", "long f(); __constant__ auto a = f();", "long f(); __constant__ long a[]{1};");
}

#[test]
fn calls_are_shortened() {
    offers(
        "parameters",
        "int f(int a, int b) { return b; } int x = f(1, 2);",
        "int f(int b) { return b; } int x = f(2);",
    );
    offers("calls", "int f(int a) { return g(a); } int x = f(2);", "int x = g(2);");
    offers(
        "calls",
        "__device__ int f(int a) { return a++; } __global__ void k() { f(1); }",
        "__global__ void f(int a) { a++; }",
    );
    offers("expressions", "void f() { x = g(a, b) + 1; }", "void f() { x = b + 1; }");
}

#[test]
fn assembly_operands_are_renumbered() {
    offers(
        "assembly",
        r#"void f() { asm("add %0, %1, %2;" : "=r"(a) : "r"(b), "r"(c)); }"#,
        r#"void f() { asm("add %0, 0, %1;" : "=r"(a) : "r"(c)); }"#,
    );
    offers("assembly", r#"void f() { asm("a; b; c;"); }"#, r#"void f() { asm("a; c;"); }"#);
}

#[test]
fn constraints_are_dropped() {
    offers(
        "constraints",
        "template <class T> requires C<T> void f(T) noexcept(g<T>());",
        "template <class T> void f(T) noexcept(g<T>());",
    );
    offers("constraints", "template <class T, If<T> = 0> void f(T);", "template <class T> void f(T);");
    offers("constraints", "template <class T> concept C = A<T> && B<T>;", "template <class T> concept C = B<T>;");
    offers(
        "constraints",
        "template <class> concept C = true; template <C T> T x;",
        "template <class> concept C = true; template <class T> T x;",
    );
}

#[test]
fn a_template_changes_in_all_its_declarations() {
    offers(
        "template parameters",
        "template <class T, class U> struct A; template <class T, class U> struct A { T f(); }; \
         template <class V, class W> V A<V, W>::f() {} template <class X, class Y> struct A<X *, Y> {}; A<int, char> a;",
        "template <class T> struct A; template <class T> struct A { T f(); }; \
         template <class V> V A<V>::f() {} template <class X> struct A<X *> {}; A<int> a;",
    );
    offers(
        "templates",
        "template <bool, class T> struct A {}; template <class T> struct A<true, T> { T v; }; A<true, int> a;",
        "template <class T> struct A { T v; }; A<int> a;",
    );
    offers("classes", "template <class T> struct W { T v; }; W<char> w;", "char w;");
}

#[test]
fn members_move_and_constructors_go() {
    offers(
        "members",
        "template <class T> struct A { T f(T); }; template <class U> U A<U>::f(U u) { return u; }",
        "template <class T> struct A { T f(T u) { return u; } };",
    );
    offers("members", "struct A { A(int a) : v(a) {} int v; }; A x = A(1);", "struct A { int v; }; A x = A{1};");
    offers("members", "struct A { B b; A(int a) : b(a) {} };", "void A(int a) { B b(a); }");
    offers(
        "parameters",
        "struct A { A(int, int); }; struct B { A a; B() : a(1, 2) {} };",
        "struct A { A(int); }; struct B { A a; B() : a(1) {} };",
    );
    offers("control flow", "void f() { for (int &x : all) x = 0; }", "void f() { all[0] = 0; }");
}
