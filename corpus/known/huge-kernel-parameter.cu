// title = "the IR verifier fails on a kernel parameter of several gigabytes"
// stage = "cicc"
// kind = "internal-error"
// symptom = "IR verifier: huge _ arguments are unsupported"
// input = "invalid"
// options = "-cubin -arch=sm_100"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

struct A { double a[1050489538]; };
__global__ void k(A) {}
