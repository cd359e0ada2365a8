// flags: -arch=sm_90 -std=c++20 -fmad=false --extra-device-vectorization
#ifndef __CUDACC__
#define __global__
#define __device__
#define __host__
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline
static struct { unsigned x; } threadIdx;
#endif

using u64 = unsigned long;
__host__ __device__ u64 f_4(u64 k) {
  switch (k) {
    case 0 : return u64{};
    case 1 : return u64{};
    case 2 : case 4 : return 7;
    case 3 : return 1;
    case 25 : return 9;
    default : return u64{};
  }
}
#ifndef __CUDACC__
unsigned __umulhi(unsigned a, unsigned b) {
  return (unsigned long) a * b >> 32;
}
int __mulhi(int a, int b) {
  return (long) a * b >> 32;
}
unsigned long __umul64hi(unsigned long a, unsigned long b) {
  return (unsigned __int128) a * b >> 64;
}
long __mul64hi(long a, long b) {
  return (__int128) a * b >> 64;
}
#endif
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 5;
    if (((u64) in[threadIdx.x + 0] <= (u64) in[threadIdx.x + 7])) goto second_2;
    first_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_2 : {
      sum = sum * 31 + (u64) f_4((u64) in[threadIdx.x + 0]);
    }
    if (--n_1 > 0) {
      if (((u64) 0 >= (u64) __mul64hi((u64) in[threadIdx.x + 0], u64{}))) goto first_3;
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
    0x0ul, 0x5074af9334de8bc9ul, 0x5cfe1e243a58b4e5ul, 0x6699679fcul,
    0xafca3435b1ebd406ul, 0xbf5db2d503f817d6ul, 0xffffe7eda22014e5ul, 0x1449db70a0e0c184ul,
    0x9ba0a352cdd7154cul, 0x334cb3cfe00ul, 0x1dd2d6a5e70e5890ul, 0xc1f9202fce1a3c2dul,
    0x32e61a68404ul, 0xb9f1fc9bde65ff40ul, 0xacc66c88b8873db0ul, 0xfff3f6d1100a7280ul,
    0x291511a11fdcce02ul, 0xc20d889573ec170cul, 0x6699679fc00ul, 0xf35d2a060060801cul,
    0x8dce174660c666baul, 0x6632ce38204ul, 0x2c7c4583b5e9edc9ul, 0xc0d822653dbbf0aul,
    0xffe7eda22014e500ul, 0xb89c63174bb5114ul, 0xa129cfe74ca06248ul, 0x334cb3cfe0000ul,
    0xc48126a54a75abe8ul, 0x992ecfc791fdd161ul, 0x334c4d3678604ul, 0xd1d4e1430e028888ul,
    0x3c99d2b5c37367d5ul, 0xf3f6d1100a728000ul, 0x160d95c5fc131c32ul, 0x624d8abb51d67b00ul,
    0x6699679fc0000ul, 0x98f453a282d71060ul, 0xb912b0cff5efe342ul, 0x6699010658604ul,
    0x93b6f889b562d8ccul, 0x66c9ec3ec6a402d8ul, 0xe7eda22014e50000ul, 0xe775b35e4616812cul,
    0x690d313cd808f608ul, 0x34cb3cfe00000000ul, 0x92436ea9c61d22b4ul, 0x915a3ccd823e50daul,
    0x34cb3cf796698604ul, 0x466a2b0f26302aa0ul, 0xe50f51fd45ff8f1cul, 0xd1100a7280000000ul,
    0xe14aba5c8f7d5ba5ul, 0xa99dc25e61ec5a38ul, 0x699679fc00000000ul, 0xd690a6b39dcb0c18ul,
    0xac57ffb4e4985458ul, 0x699679f596698604ul, 0x5bb200285f9fa8d0ul, 0x70b2656337bd5484ul,
    0xa22014e500000000ul, 0xd7732d62f0c9ceecul, 0xe9fb6eda4529c5f0ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
