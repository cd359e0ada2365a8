// title = "the host code misspells a cast to the type of a variable template that is a lambda"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: invalid use of incomplete type _"
// input = "valid"
// options = "-c -std=c++17"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Drop the cast."
// replace = "decltype(a<int>)(a<int>)(0)"
// with = "a<int>(0)"

template <class> auto a = [](int) { return 1; };
int b = [](auto...) { return decltype(a<int>)(a<int>)(0); }();
