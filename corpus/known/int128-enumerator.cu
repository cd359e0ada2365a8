// title = '"could not convert" in the host code for an enumerator of an __int128 enum'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: could not convert _ from _ to _"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a narrower underlying type."
// replace = "__int128"
// with = "long"

enum class A : __int128 { B = 2 };
