#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

template <int Width> struct Stencil {
  float weights[Width];
};

__device__ Stencil<5> stencils[4];
__device__ const float *const centred = stencils[0].weights - 2;

__global__ void convolve(const float *in, float *out, const float *const **table) {
  auto tile = cg::tiled_partition<32>(cg::this_thread_block());
  *table = &centred;
  float sum = cg::reduce(tile, in[tile.thread_rank()] * centred[2 + tile.thread_rank() % 5], cg::plus<float>());
  if (tile.thread_rank() == 0) out[blockIdx.x] = sum;
}
