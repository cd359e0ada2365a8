#include <cutlass/array.h>
#include <cutlass/numeric_conversion.h>

constexpr int kTile = 128 * 64;

__global__ void quantize(const cutlass::Array<float, kTile> *in, cutlass::Array<cutlass::int4b_t, kTile> *out) {
  cutlass::NumericArrayConverter<cutlass::int4b_t, float, kTile> convert;
  out[threadIdx.x] = convert(in[threadIdx.x]);
}
