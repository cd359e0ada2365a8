// title = "assertion in do_constexpr_builtin_operation on __builtin_addressof of a temporary in a generic lambda"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in do_constexpr_builtin_operation (interpret.c)"
// input = "invalid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

struct A {};
void f() {
  [](auto) { __builtin_addressof(A{}); };
}
