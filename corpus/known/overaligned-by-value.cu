// title = "does not finish on an alignas(1024) class passed by value to a __noinline__ function"
// stage = "cicc"
// kind = "hang"
// symptom = "does not finish"
// input = "valid"
// options = "-cubin -arch=sm_80"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Pass it by reference."
// replace = "A f(A a)"
// with = "A &f(A &a)"

struct alignas(1024) A { int n; };
__device__ __noinline__ A f(A a) {
  a.n++;
  return a;
}
__global__ void k(A *a) { *a = f(*a); }
