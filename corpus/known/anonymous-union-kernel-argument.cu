// title = "the stub misspells a kernel's template argument that is a class value with an anonymous union"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: the kernel's name in its launch stub"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Pass the value as a parameter."
// replace = """
// template <auto> __global__ void k() {}
// void f() { k<A{}><<<1, 1>>>(); }"""
// with = """
// __global__ void k(A) {}
// void f() { k<<<1, 1>>>(A{}); }"""

struct A { union { int a; }; };
template <auto> __global__ void k() {}
void f() { k<A{}><<<1, 1>>>(); }
