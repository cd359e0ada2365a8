// title = "SIGSEGV on a requires-expression with a lambda as the argument of a constrained lambda"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-cubin -std=c++20"
// fails_on = ["13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2", "13.3"]
//
// [workaround]
// advice = "Take the lambda out of the requires-expression."
// replace = "[]<C B>(B) {}(requires { [] {}; });"
// with = "auto l = [] {}; []<C B>(B) {}(requires { l; });"

template <class V> concept C = requires { V(); };
template <class T> void f(T) { []<C B>(B) {}(requires { [] {}; }); }
void g() { f(0); }
