// title = "the host code drops an alias of a class that a function hides"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: invalid conversion from _ to _"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Rename the function."
// replace = "void A();"
// with = "void a_function();"

struct A { int a; };
void A();
using B = struct A;
struct C { B b; };
template <class> struct D {
  void f() { C{B{}}; }
};
