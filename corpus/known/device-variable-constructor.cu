// title = "the host copy of a device variable loses its constructor's arguments"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: no matching function for call to _"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Give the class a default constructor."
// replace = "constexpr A(int) {}"
// with = """
// A() = default;
//   constexpr A(int) {}"""

struct A {
  constexpr A(int) {}
};
__device__ A a{1};
