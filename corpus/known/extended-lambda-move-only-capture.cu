// title = "the host code copies a move-only capture of an extended lambda"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: use of deleted function _"
// input = "valid"
// options = "-c -std=c++17 --extended-lambda"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Make the type copyable."
// replace = "M(M &&);"
// with = "M(const M &);"

struct M {
  M();
  M(M &&);
};
void f() {
  [m = M{}] __device__ {};
}
