// title = "the stub misspells a lambda that is a kernel's template argument"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: the kernel's name in its launch stub"
// input = "unknown"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a function object."
// replace = "void f() { k<[] {}>"
// with = """
// struct F {};
// void f() { k<F{}>"""

template <auto> __global__ void k() {}
void f() { k<[] {}><<<1, 1>>>(); }
