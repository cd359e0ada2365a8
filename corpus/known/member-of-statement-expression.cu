// title = '"cannot generate l-value" on a member of a statement expression'
// stage = "cicc"
// kind = "internal-error"
// symptom = "cannot generate l-value for this expression!"
// input = "valid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Name the value."
// replace = "*q = ({ p[5]; }).a;"
// with = "A b = ({ p[5]; }); *q = b.a;"

struct A { int a; };
__global__ void k(A *p, int *q) { *q = ({ p[5]; }).a; }
