// title = "assertion in make_initializer_for_lambda on capturing a structured binding of an array"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in make_initializer_for_lambda (expr.c)"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Capture it by reference."
// replace = "[e]"
// with = "[&e]"

struct A {
  int a;
  int b[2];
};
void f(A c) {
  auto [d, e] = c;
  [e] {};
}
