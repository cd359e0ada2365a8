// title = '"unsupported floating point type" on ++ or -- of a __float128'
// stage = "cicc"
// kind = "internal-error"
// symptom = "unsupported floating point type in pre/post increment/decrement expression!"
// input = "valid"
// options = "-cubin -arch=sm_100"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Add 1."
// replace = "p[0]++"
// with = "p[0] += 1"

__global__ void k(__float128 *p) { p[0]++; }
