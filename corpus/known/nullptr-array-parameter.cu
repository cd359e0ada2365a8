// title = '"cannot convert" in the stub of a kernel that takes a pointer to decltype(nullptr)'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: cannot convert _ to _"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a pointer to void pointers."
// replace = "decltype(nullptr)[]"
// with = "void **"

__global__ void k(decltype(nullptr)[]) {}
