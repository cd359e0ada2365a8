// title = "SIGSEGV on __builtin_mul_overflow without arguments"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "invalid"
// options = "-cubin"
// fails_on = ["13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2", "13.3"]

__device__ void f() { __builtin_mul_overflow(); }
