// title = "the stub drops `struct` from a device variable template's argument that a function hides"
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: a name in the stub that registers it"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Rename the function."
// replace = "void A();"
// with = "void a_function();"

struct A {};
void A();
template <class> __device__ int a;
template <> __device__ int a<struct A> = 0;
