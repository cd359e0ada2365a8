// title = '"type/value mismatch" in the host code for an extended lambda in a template given a class that a function hides'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: type/value mismatch at argument _ in template parameter list for _"
// input = "valid"
// options = "-c --extended-lambda"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Rename the function."
// replace = "void f();"
// with = "void a_function();"

void f();
template <class L> __global__ void k(L) {}
template <class> struct A {
  void g() { k<<<1, 1>>>([] __device__ {}); }
};
template struct A<struct f>;
