// title = "the host code spells decltype of a lambda as a lambda"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: expected primary-expression before _"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["13.1", "13.2", "13.3", "13.4", "13.5"]
// works_on = ["12.8", "12.9", "13.0"]
//
// [workaround]
// advice = "Name the lambda first."
// replace = "constexpr auto v = decltype([] {}){};"
// with = """
// constexpr auto l = [] {};
// constexpr auto v = l;"""

constexpr auto v = decltype([] {}){};
