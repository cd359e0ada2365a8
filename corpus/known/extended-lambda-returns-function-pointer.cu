// title = '"function returning a function" in the host code for a __host__ __device__ lambda that returns a function pointer'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: _ declared as function returning a function"
// input = "valid"
// options = "-c --extended-lambda"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Return a pointer to void."
// replace = "int (*)()"
// with = "void *"

template <class L> __global__ void k(L) {}
void f() { k<<<1, 1>>>([] __host__ __device__() -> int (*)() { return 0; }); }
