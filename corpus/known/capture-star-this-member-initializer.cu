// title = "type_pointed_to fails on a nested lambda under a capture of *this in a member initializer"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "type_pointed_to: not a pointer type"
// input = "valid"
// options = "-c -std=c++17"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Capture this."
// replace = "[*this]"
// with = "[this]"

template <int> struct A {
  int b;
  int a = [*this] { return [&] { return b; }(); }();
};
