// title = "wrong constant from a two-dimensional array that new initializes"
// stage = "cudafe++"
// kind = "rejects-valid"
// symptom = "rejects valid code: static assertion failed"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use an array of one dimension."
// replace = """
// int (*m)[2] = new int[2][2]{{1, 2}};
//   int r = m[0][1] + m[1][1];"""
// with = """
// int *m = new int[4]{1, 2, 0, 0};
//   int r = m[1] + m[3];"""

constexpr int f() {
  int (*m)[2] = new int[2][2]{{1, 2}};
  int r = m[0][1] + m[1][1];
  delete[] m;
  return r;
}
static_assert(f() == 2);
