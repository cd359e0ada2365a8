// title = "SIGSEGV on copying an unnamed local class whose member has a virtual base"
// stage = "cicc"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Define the class outside the function."
// replace = """
// auto f() {
//   struct { B a; } v{};"""
// with = """
// struct V { B a; };
// auto f() {
//   V v{};"""

struct A {};
struct B : virtual A {};
auto f() {
  struct { B a; } v{};
  return v;
}
decltype(f()) g(decltype(f()) *p) { return p[1]; }
