// title = '"no matching function" in the host code for a class value made from a string as template argument'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: no matching function for call to _"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["13.1", "13.2", "13.3", "13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0"]
//
// [workaround]
// advice = "Name the value."
// replace = 'void g() { f<A{""}>(); }'
// with = """
// constexpr A a{""};
// void g() { f<a>(); }"""

template <int N> struct A {
  constexpr A(const char (&)[N]) {}
};
template <auto> void f();
void g() { f<A{""}>(); }
