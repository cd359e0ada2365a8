// title = "the stub of a kernel template with a trailing requires-clause names a parameter that it lacks"
// stage = "host"
// kind = "signal"
// symptom = "a caught fatal signal"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Put the requires-clause before the declaration."
// replace = "__global__ void k(T t) requires C<T>"
// with = "requires C<T> __global__ void k(T t)"

template <class T> concept C = sizeof(T) <= 4;
template <class T> __global__ void k(T t) requires C<T> {}
void f() { k<<<1, 1>>>(1); }
