// title = "SIGSEGV on __builtin_expect without arguments in a class value as template argument"
// stage = "cudafe++"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "invalid"
// options = "-c -std=c++20"
// fails_on = ["13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2", "13.3"]

struct A { int a; };
template <auto> void f() { f<A{__builtin_expect()}>; }
