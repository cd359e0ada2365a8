// title = "the host code drops consteval from a lambda"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: _ is not a constant expression"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use a consteval function."
// replace = "int y = [](int y) consteval { return f(y); }(2);"
// with = """
// consteval int g(int y) { return f(y); }
// int y = g(2);"""

consteval int f(int x) { return x; }
int y = [](int y) consteval { return f(y); }(2);
