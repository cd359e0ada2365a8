// title = "the host code names a private class for an extended lambda in a function that takes its public alias"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: _ is private within this context"
// input = "unknown"
// options = "-c --extended-lambda"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Make the class public."
// replace = "class A"
// with = "struct A"

class A {
  struct B {};
public:
  using C = B;
};
template <class L> __global__ void k(L) {}
void f(A::C) { k<<<1, 1>>>([] __device__ {}); }
