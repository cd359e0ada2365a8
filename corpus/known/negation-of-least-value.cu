// title = "wrong code for the negation or absolute value of the least value of a type"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: neg.16"
// input = "valid"
// options = "-arch=sm_90 -std=c++20 -fmad=false"
// fails_on = ["13.0"]
// works_on = ["13.5"]
//
// [workaround]
// advice = "Compile with -Xptxas -O0 (tried with 13.0)."
// replace = "-fmad=false"
// with = "-fmad=false -Xptxas -O0"

#ifndef __CUDACC__
#define __global__
#define __device__
#define __host__
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline
static struct { unsigned x; } threadIdx;
#endif

using u64 = unsigned long;
using u16 = unsigned short;
template <class V> __host__ __device__ V magnitude(V v) {
  return v < 0 ? (V)(0 - (unsigned __int128) v) : v;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  if (((u16) 0 >= magnitude<short>((short) in[threadIdx.x + 0]))) {
    sum = sum * 31 + (u64)(u64) 4;
  } else {
    sum = sum * 31 + (u64)(u64) 0;
  }
  out[threadIdx.x] = sum;
}

#include <stdio.h>

int main() {
  const unsigned long in[] = {
    0x0ul, 0xe12ef9d2eb86ceebul, 0xc9f42e6c9e93dffful, 0x1ul,
    0x73b2284b32bf8672ul, 0x929e358d27ae3ee2ul, 0xfffffffffffffffful, 0x4c5cca45d0f4811ful,
    0xdc4d00f78ae4972dul, 0x80ul, 0x384868fba0c21fdcul, 0x4a4139caf4136257ul,
    0x7ful, 0x8a21d78b1538b1c0ul, 0xefe50f8d11366410ul, 0xffffffffffffff80ul,
    0xea3c7cc830b63826ul, 0xf319fe2bdfcdfebdul, 0x100ul, 0xdd9adf665c968614ul,
    0x324714f62fca15ceul, 0xfful, 0xf000a86b59ed14ebul, 0xd1dce272d4ecd3beul,
    0xffffffffffffff00ul, 0x2937a3883ed0333bul, 0x662d28d3d13f026eul, 0x8000ul,
    0x48846479fbd24c06ul, 0xb45bd99b24f2a133ul, 0x7ffful, 0x5087bbed866d0deul,
    0xfc1537fc103cb7cful, 0xffffffffffff8000ul, 0x277b1946ac9655b6ul, 0x6a81ae5441d08140ul,
    0x10000ul, 0x5ccfbde21992d720ul, 0xc11d5b404d018be6ul, 0xfffful,
    0xa35ca0637c7ceb24ul, 0x1d5658395c3e9e08ul, 0xffffffffffff0000ul, 0xe1e462bc193c3035ul,
    0x32cd626f54ba457eul, 0x80000000ul, 0xab8a815a3d735ad3ul, 0x474292953285562eul,
    0x7ffffffful, 0x65cd25028f98f158ul, 0xfb95a7322f5da314ul, 0xffffffff80000000ul,
    0xe28911027fcf803ful, 0xdedb980100c87e72ul, 0x100000000ul, 0x6eed105b82285faul,
    0x664f427c6b2c4beaul, 0xfffffffful, 0xa4209686811de3ccul, 0x3b646805648c7c5ful,
    0xffffffff00000000ul, 0xadadf421a2ba84c5ul, 0x5e03d77c392f4884ul, 0x8000000000000000ul,
    0x765e659a7480cd51ul, 0xd0d496e05c553485ul, 0x7ffffffffffffffful, 0x616e98f5aa1c80c0ul,
    0xcbcb1bf38c89196eul, 0x8000000000000000ul, 0x79bf233aa9bae29ful, 0x1830b2548d525eabul};
  unsigned long out[64] = {};
#ifdef __CUDACC__
  unsigned long *device_in, *device_out;
  if (cudaMalloc(&device_in, sizeof in) || cudaMalloc(&device_out, sizeof out)) return puts("no GPU"), 2;
  cudaMemcpy(device_in, in, sizeof in, cudaMemcpyHostToDevice);
  checked<<<1, 64>>>(device_in, device_out);
  cudaMemcpy(out, device_out, sizeof out, cudaMemcpyDeviceToHost);
#else
  for (threadIdx.x = 0; threadIdx.x < 64; threadIdx.x++) checked(in, out);
#endif
  const unsigned long expected[] = {
    0x4ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x4ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x4ul, 0x0ul, 0x0ul,
    0x4ul, 0x0ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x4ul, 0x0ul,
    0x0ul, 0x4ul, 0x0ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x4ul,
    0x0ul, 0x0ul, 0x4ul, 0x0ul,
    0x0ul, 0x0ul, 0x0ul, 0x0ul,
    0x4ul, 0x0ul, 0x0ul, 0x4ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
