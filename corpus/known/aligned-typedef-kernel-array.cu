// title = '"alignment of array elements is greater than element size" in the stub of a kernel template given an aligned typedef'
// stage = "host"
// kind = "bad-output"
// symptom = "rejects generated host code: alignment of array elements is greater than element size"
// input = "valid"
// options = "-c"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Declare the parameter as a pointer."
// replace = "V[]"
// with = "V *"

typedef int A __attribute__((aligned));
template <class V> __global__ void k(V[]) {}
auto b = k<A>;
