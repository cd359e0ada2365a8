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
struct s_2 {
  u64 m_3 : 1;
};
__host__ __device__ u64 f_4(const s_2 &s) {
  return s.m_3;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 2;
    if (((u64) f_4(s_2{}) != (u64) in[threadIdx.x + 0])) goto second_5;
    first_6 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_5 : {
      {
        int n_7 = 4;
        if (bool {}) goto second_8;
        first_9 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        second_8 : {
          u64 v_10 = (u64) in[threadIdx.x + 0];
        }
        if (--n_7 > 0) {
          if (((u64) in[threadIdx.x + 0] < (u64) in[threadIdx.x + 4])) goto first_9;
          goto second_8;
        }
      }
    }
    if (--n_1 > 0) {
      if (((u64) 0 < (u64) 2673101837)) goto first_6;
      goto second_5;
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
    0x0ul, 0x77370b2395e89d8bul, 0x98af9a4739d4a07ful, 0xcd32cf3f81ul,
    0xcc6e9cbaec6cd72ul, 0xb7adb886eae1eaa2ul, 0xfffffffffffffc1ful, 0x33ec98cf8468d93ful,
    0x86b0c031c0ae658dul, 0x6699679fc080ul, 0xf2a33db8828d31dcul, 0x4a63f5e24550f6d7ul,
    0x65cc34d080fful, 0x611a699ddf8fd1c0ul, 0x8781522fc3fa2210ul, 0xfffffffffffe0f80ul,
    0x94a00484f2cfcb66ul, 0xf7d2e82f1e091b1dul, 0xcd32cf3f8100ul, 0x95bc8c0d23de1394ul,
    0x2133b870adc4aeceul, 0xcc659c70417ful, 0xf28d4867d09e238bul, 0x9ca5f6beaa153feul,
    0xfffffffffffc1f00ul, 0x9a7069b6d63a55bbul, 0x552b5d9ea5686caeul, 0x6699679fc08000ul,
    0xd8a939234a87c906ul, 0x54cb2ec8a22bc7b3ul, 0x66989a6cf1407ful, 0x3fa4a42098b7e1deul,
    0xce4e28bafb84f9eful, 0xfffffffffe0f8000ul, 0xa27dae20d102fab6ul, 0x210534d349c55940ul,
    0xcd32cf3f810000ul, 0x1cf8a0532947320ul, 0x8b85671b3a2f18e6ul, 0xcd32020cb1c07ful,
    0xaa4a21e5e08c16a4ul, 0xcbec367ecee2fd08ul, 0xfffffffffc1f0000ul, 0x36e2fb9de276fd95ul,
    0xeaad1d7a6878dbeul, 0x99679fc080000000ul, 0xf3f856930117b153ul, 0x69e67c18f097bf2eul,
    0x99679ef34d30c07ful, 0x331286e7559e4558ul, 0xdf7d89a9ba359094ul, 0xfffffe0f80000000ul,
    0xb5aafab1c3e0745ful, 0x71c89be409b27832ul, 0x32cf3f8100000000ul, 0xd903a779718408faul,
    0xf14f3918fe36d6eaul, 0x32cf3eb3cd30c07ful, 0xa267dfbad4f09a4cul, 0x51b1146c5c370cdful,
    0xfffffc1f00000000ul, 0x9c13a07fbbf46245ul, 0x9d71b2c4de680684ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
