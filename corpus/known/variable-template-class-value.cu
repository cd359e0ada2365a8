// title = "the stub misspells a device variable template whose argument holds a class value with an array"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: a name in the stub that registers it"
// input = "valid"
// options = "-c -std=c++20"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Wrap the argument in a class of its own."
// replace = "template int b<B<A{}>>;"
// with = """
// struct C { B<A{}> *p; };
// template int b<C>;"""

struct A { int a[2]; };
template <auto> struct B;
template <class> __device__ int b;
template int b<B<A{}>>;
