// title = '"is not a member of" in the stub of a kernel template given a pointer to a member of class type'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: _ is not a member of _"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Wrap the pointer in a class."
// replace = "void f() { k<<<1, 1>>>(C<A B::*>"
// with = """
// struct D { A B::*p; };
// void f() { k<<<1, 1>>>(C<D>"""

struct A {};
union B {};
template <class> class C {};
template <class V> __global__ void k(V) {}
void f() { k<<<1, 1>>>(C<A B::*>{}); }
