// flags: -arch=sm_90 -std=c++20 -fmad=false -maxrregcount=24
#ifndef __CUDACC__
#define __global__
#define __device__
#define __host__
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline
static struct { unsigned x; } threadIdx;
#endif

using u64 = unsigned long;
__device__ unsigned f_2(unsigned a, unsigned b) {
  asm("add.sat.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  for (int i_1 = 0; i_1 < 3; ++i_1) {
    sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
  }
  sum = sum * 7 + __syncthreads_count((int {} <= (int) f_2((unsigned) - (unsigned)(unsigned) in[threadIdx.x + 0], unsigned {})));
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
    0x1aul, 0x42814df9195c4ee7ul, 0x85188745c12704f3ul, 0x1b41ul,
    0x6a6411ceee5b8178ul, 0x5c00bb06c2d6a88ul, 0xffffffffffffe4f3ul, 0x6b782dac9eddf0d3ul,
    0xaed5415c44c4c6f5ul, 0xd939aul, 0x361a8849f6ef0e9eul, 0x310835a93a53285bul,
    0xd7873ul, 0x9ce3816d3662545aul, 0xb4893f4e5bd6ee8aul, 0xfffffffffff26c9aul,
    0x10601fa2a3ae8fe4ul, 0xc6c45949d23fbde5ul, 0x1b271aul, 0x1827d45bfb128926ul,
    0x280a288b98160c7cul, 0x1b0bf3ul, 0xa1dcfad6b452f8e7ul, 0x44889bf36a694c0cul,
    0xffffffffffe4d91aul, 0x25b94861871f0717ul, 0x542f8f5685daf8dcul, 0xd93801aul,
    0x2c42c248b0e3704ul, 0x29f1838837f6efdful, 0xd9364f3ul, 0xa957fae5cfb13becul,
    0xa4231d1ce0a2d5a3ul, 0xfffffffff26c801aul, 0xff6b4df825f140d4ul, 0xe72471c7046570daul,
    0x1b27001aul, 0xcacc624620f25faul, 0x8418aeeae4fd9224ul, 0x1b26e4f3ul,
    0xa806ed4923d49e96ul, 0x93757d77a834eb52ul, 0xffffffffe4d9001aul, 0x8034e1513140ef2dul,
    0x66abbce58db4e04cul, 0xd938000001aul, 0xbdbe393a8727173ful, 0xe09a110ec266fb1cul,
    0xd937fffe4f3ul, 0x2527e88901c10c82ul, 0x1c6ec3a41776f426ul, 0xfffff26c8000001aul,
    0xf7acdadc5b232eb3ul, 0x1c7c433c43e14978ul, 0x1b270000001aul, 0x3e6d724ab163c730ul,
    0xf2164041ffc13ec0ul, 0x1b26ffffe4f3ul, 0x70d71e1bd294382eul, 0xa3446a6d2284f793ul,
    0xffffe4d90000001aul, 0xce3fbd49766b011dul, 0xba4fedf4b2d9f836ul, 0x800000000000001aul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
