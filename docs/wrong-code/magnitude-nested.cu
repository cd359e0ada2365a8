// flags: -arch=sm_90 -std=c++20 -fmad=false
#ifndef __CUDACC__
#define __global__
#define __device__
#define __host__
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline
static struct { unsigned x; } threadIdx;
#endif

using u64 = unsigned long;
template <class V> __host__ __device__ V magnitude(V v) {
  return v < 0 ? (V)(0 - (unsigned __int128) v) : v;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  if ((!bool {})) {
    const bool v_1 = (!(u64)(short) in[threadIdx.x + 0]);
    {
      short v_2 = magnitude<short>((v_1 ? magnitude<short>((short) in[threadIdx.x + 7]) : (short) in[threadIdx.x + 0]));
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
      sum = sum * 33 + (u64) v_2;
    }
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
    0x7ee1ul, 0x70e34305c60dd60ul, 0x879fc00710fffe0ul, 0x22ul,
    0xe9f731b18ab0ce40ul, 0xe664e7321d765a04ul, 0xffffffffffffffe0ul, 0xd7f612ffef8523e0ul,
    0x65ed1fe8e777e5a0ul, 0x1100ul, 0x4155886fb9063b38ul, 0x9268732976800f8eul,
    0x10deul, 0xce5cc8edbc4f3800ul, 0xec87012f38034a20ul, 0xfffffffffffff000ul,
    0x31cc15ce477d750cul, 0x5659c3a7d98dd7a0ul, 0x2200ul, 0x90f6cc31ef67c280ul,
    0x7b29b3bc290ce55cul, 0x21deul, 0xf015b5d6978fc736ul, 0xd7930cd728777c0ul,
    0xffffffffffffe000ul, 0x502c149018d6cdd6ul, 0x2bd2434df91f529cul, 0x100000ul,
    0x5910f3b9761c18ccul, 0x3fd70cffc3472660ul, 0x10ffdeul, 0xa617f399e5411bc0ul,
    0x7ebc377e17d3f9e0ul, 0xffffffffffef0000ul, 0x16de421c3f61622cul, 0xbab778dc7be12800ul,
    0x213035ul, 0xf6c77a254bede400ul, 0xe4c8c349ed337cc0ul, 0x20ffe0ul,
    0xef0acd30c1a6480ul, 0xc8215f64e412c100ul, 0xffffffffffdf0ea8ul, 0x1e70ba3f40c2670aul,
    0x8c79b059ec033abcul, 0x1080007fc1ul, 0x1cdaaca1ebdf1006ul, 0x2f94e53b8330721cul,
    0x107fffffe0ul, 0x1f71c55482b72b00ul, 0x6e4a8d781b126280ul, 0xffffffef80001c34ul,
    0x33ab315279c007e0ul, 0xba4e982119d8cb24ul, 0x2100007b3bul, 0xe4c8f1bcbc73bf40ul,
    0x30379209d0b61514ul, 0x20ffffffe0ul, 0x28336756a4da7980ul, 0xa7f168b1f61c849eul,
    0xffffffdf00007f40ul, 0x636c7855fa0b98a0ul, 0x1e7ec7035f18a188ul, 0x8000000000001d61ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
