// title = "assertion in do_constexpr_expr on negating a vector_size type in a lambda"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in do_constexpr_expr (interpret.c)"
// input = "valid"
// options = "-c -std=c++17"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Subtract from zero."
// replace = "-v"
// with = "0 - v"

void f() {
  [] {
    typedef int V __attribute__((vector_size(8)));
    V v{};
    -v;
  }();
}
