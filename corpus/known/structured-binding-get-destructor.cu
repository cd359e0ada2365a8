// title = "assertion in pop_object_lifetime_full on a structured binding whose get returns a class with a destructor"
// stage = "cudafe++"
// kind = "internal-error"
// symptom = "assertion failed in pop_object_lifetime_full (il.c)"
// input = "valid"
// options = "-c -std=c++17"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Call get by hand."
// replace = "auto [d, e] = B{};"
// with = "B b; A d = b.get<0>(), e = b.get<1>();"

struct A { ~A(); };
struct B { template <int> A get(); };
template <> struct std::tuple_size<B> { static constexpr int value = 2; };
template <size_t I> struct std::tuple_element<I, B> { using type = A; };
void g() { auto [d, e] = B{}; }
