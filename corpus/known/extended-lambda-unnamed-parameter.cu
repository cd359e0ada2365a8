// title = '"wrong number of template arguments" for an extended lambda in a function whose parameter has an unnamed class'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: wrong number of template arguments (_, should be _)"
// input = "unknown"
// options = "-c --extended-lambda"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a function object."
// replace = "void g(decltype(f)) { k<<<1, 1>>>([] __device__ {}); }"
// with = """
// struct F {};
// void g(decltype(f)) { k<<<1, 1>>>(F{}); }"""

auto f() {
  struct {} v;
  return v;
}
template <class L> __global__ void k(L) {}
void g(decltype(f)) { k<<<1, 1>>>([] __device__ {}); }
