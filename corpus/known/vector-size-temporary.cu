// title = '"unsupported aggregate constant" on a temporary of a vector_size type in a kernel'
// stage = "cicc"
// kind = "internal-error"
// symptom = "unsupported aggregate constant!"
// input = "unknown"
// options = "-cubin"
// fails_on = ["12.9", "13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Use CUDA's vector types."
// replace = "typedef int V __attribute__((vector_size(16)));"
// with = "typedef int4 V;"

__global__ void k() {
  typedef int V __attribute__((vector_size(16)));
  V{};
}
