#include <cub/block/block_load.cuh>
#include <cuda/std/numeric>

__global__ void ramp(__float128 *out, __float128 start) {
  struct Counter {
    using value_type = __float128;
    value_type value;
  };
  __float128 items[4];
  cub::LoadDirectBlocked(threadIdx.x, out, items);
  items[0] += Counter{start}.value;
  cuda::std::iota(items + 1, items + 4, items[0]);
  out[threadIdx.x] = items[3];
}
