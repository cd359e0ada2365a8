// title = """"Immediate addresses allowed only for .local" in cicc's PTX for __cvta_generic_to_shared of a device variable"""
// stage = "ptxas"
// kind = "bad-output"
// symptom = "rejects cicc's PTX: Immediate addresses allowed only for .local state space"
// input = "unknown"
// options = "-cubin -Ofc=mid -arch=sm_87"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Compile without -Ofc."
// replace = " -Ofc=mid"
// with = ""

__device__ int a;
__global__ void k() { *(int *) __cvta_shared_to_generic(__cvta_generic_to_shared(&a)) = 1; }
