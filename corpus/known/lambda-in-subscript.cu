// title = """"two consecutive '['" in the host code for a lambda in a subscript in a template"""
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: two consecutive _ shall only introduce an attribute before _ token"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Name the lambda."
// replace = "return p[([] { return 0; })()];"
// with = "auto l = [] { return 0; }; return p[l()];"

template <class T> int f(T *p) { return p[([] { return 0; })()]; }
