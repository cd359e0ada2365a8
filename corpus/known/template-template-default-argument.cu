// title = "rejects deducing a template with a default argument for a template template parameter"
// stage = "cudafe++"
// kind = "rejects-valid"
// symptom = "rejects valid code: no instance of function template _ matches the argument list"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Make the parameter variadic."
// replace = "template <template <class> class C, class T> int f(C<T>);"
// with = "template <template <class...> class C, class... T> int f(C<T...>);"

template <class T, class U = T> struct A {};
template <template <class> class C, class T> int f(C<T>);
int y = f(A<int>{});
