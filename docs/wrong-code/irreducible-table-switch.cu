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
__host__ __device__ inline long clamped(double x) {
  return x > -1e15 && x < 1e15 ? (long)(x * 64) : 7;
}
template <class V> __host__ __device__ V clamp_to(V v, V low, V high) {
  return v < low ? low : v > high ? high : v;
}
__host__ __device__ u64 f_4(u64 k) {
  switch (k) {
    case 0 : return u64{};
    case 1 : return u64{};
    case 2 : case 4 : return 7;
    case 3 : return 1;
    case 80 : return 9;
    default : return u64{};
  }
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  sum = sum * 31 + (u64)(u64) clamped((float) in[threadIdx.x + 0]);
  {
    int n_1 = 5;
    if (((u64) in[threadIdx.x + 0] >= clamp_to<u64>((u64) 0, -128, 32767))) goto second_2;
    first_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_2 : {
      sum = sum * 31 + (u64) f_4((u64) in[threadIdx.x + 0]);
    }
    if (--n_1 > 0) {
      if (((u64) - 7 != (u64)((u64) in[threadIdx.x + 0] >> (2 % 64)))) goto first_3;
      goto second_2;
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
    0x0ul, 0x508911b5471f6f10ul, 0x5d1280464c99982cul, 0xba74b7970c9b5bul,
    0xafde9657c42cb74dul, 0xbf7214f71638fb1dul, 0xa84d446b9dddul, 0x6891a2624b92f68cul,
    0xe36c99f298562406ul, 0x5d3a5bcb864dad80ul, 0xc550dd62e69d337bul, 0xc20d8251e05b1f74ul,
    0x5c7fe713ef411225ul, 0xba065ebdf0a6e287ul, 0xacdaceaacac820f7ul, 0xa51ee2c519d9ul,
    0x292973c3321db149ul, 0xe507e27a55754036ul, 0xba74b7970c9b5b00ul, 0xf3718c2812a16363ul,
    0x8de2796873074a01ul, 0xb9ba42df758ebfa5ul, 0x2c90a7a5c82ad110ul, 0xc21e448661ca251ul,
    0xfffc4fc43255c847ul, 0x4e022f48e0a27380ul, 0x5d81c70f0ef31ee1ul, 0x3a5bcb864dad8000ul,
    0x70ee9f64147269e9ul, 0x994331e9a43eb4a8ul, 0x39a156ceb6a0e4a5ul, 0x4c3cfaf5de36b4b1ul,
    0x3cae34d7d5b44b1cul, 0xf40b33321cb36347ul, 0x1621f7e80e53ff79ul, 0xeade478440a44507ul,
    0x74b7970c9b5b0000ul, 0x9908b5c49517f3a7ul, 0xb92712f20830c689ul, 0x73fd2255044e64a5ul,
    0x93cb5aabc7a3bc13ul, 0x66de4e60d8e4e61ful, 0xe80204422725e347ul, 0x3b92abce3b059fdeul,
    0x817923044e72e191ul, 0xcb864dad80000000ul, 0xd4fc776036982888ul, 0x916e9eef947f3421ul,
    0xcb86359b222014e5ul, 0xa877814fd0961f8ful, 0xe523b41f58407263ul, 0xd1246c949240e347ul,
    0xe15f1c7ea1be3eecul, 0xb5e26e8ec2c6df4dul, 0x970c9b5b00000000ul, 0x4c017a16b5a782a5ul,
    0x5a0455412c72b2f5ul, 0x970c8348a22014e5ul, 0x173933faab382dcbul, 0x3eeb943d7cfe364cul,
    0xa23477071240e347ul, 0xcf82529eac68bb0eul, 0xbb669b8aa0cab533ul, 0x801462221240e347ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
