// title = "wrong constant from a defaulted <=> over an array member"
// stage = "cudafe++"
// kind = "rejects-valid"
// symptom = "rejects valid code: static assertion failed"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use separate members."
// replace = "int a[2];"
// with = "int a, b;"

#include <compare>
struct A {
  int a[2];
  auto operator<=>(const A &) const = default;
};
static_assert(A{1, 2} < A{1, 3});
