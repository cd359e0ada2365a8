// title = """"State space incorrect" in cicc's PTX for an atomic on a __grid_constant__ parameter"""
// stage = "ptxas"
// kind = "bad-output"
// symptom = "rejects cicc's PTX: State space incorrect for instruction _"
// input = "unknown"
// options = "-cubin -arch=sm_110"
// fails_on = ["13.5"]
// works_on = ["13.0"]
//
// [workaround]
// advice = "Drop __grid_constant__."
// replace = "__grid_constant__ int"
// with = "int"

__global__ void k(const __grid_constant__ int a) { atomicDec((unsigned *) &a, 7); }
