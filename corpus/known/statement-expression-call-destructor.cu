// title = '"last statement in statement expression is notan expression" on a call that returns a class with a destructor'
// stage = "cicc"
// kind = "internal-error"
// symptom = "unexpected: last statement in statement expression is notan expression!"
// input = "unknown"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Return the call itself."
// replace = "({ f(); })"
// with = "f()"

struct A { __device__ ~A(); };
__device__ A f();
__device__ A g() { return ({ f(); }); }
