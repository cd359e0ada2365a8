// title = '"unsupported expression" on sizeof of a variable-length array in a constexpr function'
// stage = "cicc"
// kind = "internal-error"
// symptom = "unsupported expression!"
// input = "unknown"
// options = "-cubin -std=c++20 --expt-relaxed-constexpr"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Drop constexpr."
// replace = "constexpr int"
// with = "int"

constexpr int f(int a) {
  int v[a];
  return sizeof v;
}
int g(int a) { return f(a); }
