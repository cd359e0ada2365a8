// title = "SIGSEGV on a local constant as the array bound of a generic lambda's parameter"
// stage = "cudafe++"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "valid"
// options = "-c -std=c++17"
// fails_on = ["12.8", "12.9", "13.0", "13.1", "13.2", "13.3"]
// works_on = ["13.4", "13.5"]
//
// [workaround]
// advice = "Take the bound from the type."
// replace = "[c]"
// with = "[T::n]"

struct A { static constexpr int n = 4; };
template <class T> void f(T t) {
  constexpr int c = t.n;
  auto l = [&](auto (&w)[c]) {};
}
void g() { f(A{}); }
