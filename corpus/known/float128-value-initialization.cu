// title = '"unable to find numeric literal operator" in the host code for a value-initialized __float128'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: unable to find numeric literal operator _"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Initialize it with 0."
// replace = "a{}"
// with = "a = 0"

__float128 a{};
