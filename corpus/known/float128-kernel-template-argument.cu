// title = "SIGSEGV on a __float128 value as a kernel's template argument"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-cubin -std=c++20"
// fails_on = ["13.3", "13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2"]
//
// [workaround]
// advice = "Use a double."
// replace = "__float128"
// with = "double"

template <auto> __global__ void k() {}
void f() { k<__float128{}><<<1, 1>>>(); }
