// title = """"Parsing error near '-'" in cicc's PTX for a device variable that points before an array"""
// stage = "ptxas"
// kind = "bad-output"
// symptom = "rejects cicc's PTX: Parsing error near '-': syntax error"
// input = "valid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Subtract where the pointer is used."
// replace = "a - 1"
// with = "a"

__device__ int a[4];
__device__ int *b = a - 1;
