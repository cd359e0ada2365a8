// title = "assertion in i_copy_expr_tree on a statement expression in a dependent braced initializer"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in i_copy_expr_tree (il.c)"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a lambda for the statement expression."
// replace = "({ p[5]; })"
// with = "[&] { return p[5]; }()"

template <class T> void f(int *p) { T a = T{({ p[5]; })}; }
