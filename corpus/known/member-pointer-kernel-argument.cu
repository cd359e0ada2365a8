// title = "the stub of a kernel template misspells a pointer to member"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: template-id _ for _ does not match any template declaration"
// input = "valid"
// options = "-c"
// fails_on = ["13.3", "13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2"]
//
// [workaround]
// advice = "Wrap the pointer in a class."
// replace = "using B = int A::*;"
// with = "struct B { int A::*p; };"

struct A;
using B = int A::*;
template <class V> __global__ void k(V) {}
void f() { k<<<1, 1>>>(B{}); }
