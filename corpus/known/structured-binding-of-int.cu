// title = "SIGSEGV on a structured binding of an int that has a tuple_size"
// stage = "cudafe++"
// kind = "signal"
// symptom = "SIGSEGV"
// input = "invalid"
// options = "-c -std=c++17"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []

template <> struct std::tuple_size<int> { static constexpr int value = 2; };
template <size_t I> struct std::tuple_element<I, int> { using type = int; };
void f() { auto [d, e] = int{}; }
