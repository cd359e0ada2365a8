// title = '"wrong number of template arguments" for an extended lambda in a template with a conditional noexcept'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: wrong number of template arguments (_, should be _)"
// input = "valid"
// options = "-c -std=c++17 --extended-lambda"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Drop the condition."
// replace = "noexcept(sizeof(T) > 1)"
// with = "noexcept"

template <class T> void f() noexcept(sizeof(T) > 1) {
  [] __device__ {};
}
