// title = "the stub misspells a kernel's template argument that is a class value with an array"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: the kernel's name in its launch stub"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use separate members."
// replace = "int a[2];"
// with = "int a, b;"

struct A { int a[2]; };
template <A> __global__ void k() {}
void f() { k<A{1, 2}><<<1, 1>>>(); }
