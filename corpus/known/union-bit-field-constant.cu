// title = '"initialization of bit-field in union not supported" on a constexpr union'
// stage = "cicc"
// kind = "internal-error"
// symptom = "initialization of bit-field in union not supported!"
// input = "valid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Drop constexpr."
// replace = "constexpr auto"
// with = "auto"

union A { int a : 1; };
__device__ A f() {
  constexpr auto w = A{};
  return w;
}
