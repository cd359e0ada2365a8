// title = "SIGSEGV on a member with a destructor of a statement expression that holds a return"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Return before the statement expression."
// replace = "auto b = ({ return; (B) p[2]; }).a;"
// with = "return; auto b = p[2].a;"

struct A { ~A(); };
struct B { A a; };
void f(B *p) { auto b = ({ return; (B) p[2]; }).a; }
