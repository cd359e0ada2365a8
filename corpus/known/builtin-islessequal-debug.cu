// title = """"Call has wrong number of parameters" in cicc's PTX for __builtin_islessequal with -G"""
// stage = "ptxas"
// kind = "bad-output"
// symptom = "rejects cicc's PTX: Call has wrong number of parameters"
// input = "valid"
// options = "-cubin --expt-relaxed-constexpr -G -arch=sm_100"
// fails_on = ["13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2", "13.3", "13.4"]
//
// [workaround]
// advice = "Use the operator."
// replace = "__builtin_islessequal(a, b)"
// with = "a <= b"

constexpr int f(float a, float b) { return __builtin_islessequal(a, b); }
__global__ void k(float *p) { p[2] = f(p[0], p[1]); }
