// title = "assertion in gen_statement_full on a statement expression that ends in a temporary with a destructor"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in gen_statement_full (cp_gen_be.c)"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Name the temporary."
// replace = "A{};"
// with = "A a;"

struct A { ~A(); };
void f() {
  ({ A{}; });
}
