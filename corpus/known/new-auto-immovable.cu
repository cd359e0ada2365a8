// title = "rejects new auto of a temporary that cannot be moved"
// stage = "cudafe++"
// kind = "rejects-valid"
// symptom = "rejects valid code: function _ cannot be referenced -- it is a deleted function"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Name the type."
// replace = "new auto(A(1))"
// with = "new A(1)"

struct A {
  A(int);
  A(A &&) = delete;
};
auto p = new auto(A(1));
