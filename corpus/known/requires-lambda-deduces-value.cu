// title = "a template lambda in a requires-expression does not deduce its value parameter"
// stage = "cudafe++"
// kind = "rejects-valid"
// symptom = "rejects valid code: static assertion failed"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a function template."
// replace = "template <class T> concept C = requires(T t) { []<int N>(A<N>) {}(t); };"
// with = """
// template <int N> void f(A<N>);
// template <class T> concept C = requires(T t) { f(t); };"""

template <int N> struct A {};
template <class T> concept C = requires(T t) { []<int N>(A<N>) {}(t); };
static_assert(C<A<1>>);
