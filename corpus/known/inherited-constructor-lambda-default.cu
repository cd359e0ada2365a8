// title = "assertion in copy_routine_type_default_args on an inherited constructor whose default argument runs a lambda"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in copy_routine_type_default_args (il.c)"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Write the constructor out."
// replace = "using C::C;"
// with = "D(B b = {}) : C(b) {}"

struct A { A(); };
struct B { A a = [](int) { return A{}; }(1); };
struct C { C(B = {}); };
struct D : C { using C::C; };
