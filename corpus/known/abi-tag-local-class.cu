// title = "SIGSEGV on an abi_tag beside a function that returns an unnamed local class"
// stage = "cudafe++"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Define the class outside the function."
// replace = """
// auto f() {
//   struct {} v;"""
// with = """
// struct V {};
// auto f() {
//   V v;"""

auto f() {
  struct {} v;
  return v;
}
struct __attribute__((abi_tag("xx"))) A {};
A g(decltype(f)) { return {}; }
