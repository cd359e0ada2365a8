// title = "SIGILL on an __int128 device variable that is initialized with an address"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGILL"
// input = "valid"
// options = "-cubin -arch=sm_100"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Store the address in 64 bits."
// replace = "__int128"
// with = "long"

__device__ int a;
__device__ __int128 b = (long) &a;
