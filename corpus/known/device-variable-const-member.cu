// title = "the host copy of a device variable with a const or reference member loses its initializer"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: use of deleted function _"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Drop const from the member."
// replace = "const int c"
// with = "int c"

struct A { const int c; };
__constant__ A a{1};
