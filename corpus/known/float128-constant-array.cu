// title = "SIGILL on an initialized __constant__ array of __float128"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGILL"
// input = "valid"
// options = "-cubin -arch=sm_100"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Copy the values in at run time."
// replace = "a[]{1}"
// with = "a[1]"

__constant__ __float128 a[]{1};
