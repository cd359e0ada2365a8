// title = """"Illegal to write to function input parameter" in cicc's PTX for a store to a __grid_constant__ parameter"""
// stage = "ptxas"
// kind = "bad-output"
// symptom = "rejects cicc's PTX: Illegal to write to function input parameter _"
// input = "unknown"
// options = "-cubin -arch=sm_100"
// fails_on = ["13.1", "13.2", "13.3", "13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0"]
//
// [workaround]
// advice = "Drop __grid_constant__."
// replace = "__grid_constant__ int"
// with = "int"

__global__ void k(const __grid_constant__ int a) { *(volatile int *) &a = 1; }
