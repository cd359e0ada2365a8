// title = "SIGSEGV on __builtin_mul_overflow of __int128 in a constexpr function"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-cubin --expt-relaxed-constexpr -arch=sm_80"
// fails_on = ["13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0", "13.1", "13.2", "13.3"]
//
// [workaround]
// advice = "Compile for sm_100 or later."
// replace = "sm_80"
// with = "sm_100"

constexpr bool f(__int128 a, __int128 b, __int128 *c) { return __builtin_mul_overflow(a, b, c); }
__global__ void k(__int128 *v) { v[3] = f(v[0], v[1], v + 2); }
