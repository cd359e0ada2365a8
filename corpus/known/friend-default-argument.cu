// title = '"too few arguments" in the host code for a friend of a class template with a default argument'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: too few arguments to function _"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Pass the argument."
// replace = "nullptr);"
// with = "nullptr, 4);"

template <class V> struct A {
  friend int f(A *, int n = sizeof(V)) { return n; }
};
int a = f((A<int> *) nullptr);
