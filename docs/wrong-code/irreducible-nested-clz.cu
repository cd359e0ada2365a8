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
#ifndef __CUDACC__
int __clz(int x) {
  return x ? __builtin_clz(x) : 32;
}
int __clzll(long x) {
  return x ? __builtin_clzll(x) : 64;
}
#endif
struct s_7 {
  u64 m_8 : 1;
};
__host__ __device__ u64 f_9(const s_7 &s) {
  return s.m_8;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 3;
    if (((u64) __clz((int)(u64) in[threadIdx.x + 0]) <= (u64) in[threadIdx.x + 0])) goto second_2;
    first_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_2 : {
      {
        int n_4 = 2;
        if (bool {}) goto second_5;
        first_6 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        second_5 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        if (--n_4 > 0) {
          if (((short) in[threadIdx.x + 0] <= (short) in[threadIdx.x + 0])) goto first_6;
          goto second_5;
        }
      }
    }
    if (--n_1 > 0) {
      if ((!(u64) f_9(s_7{}))) goto first_3;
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
    0x0ul, 0xac54c5d0d05055a0ul, 0xf181c1b812542720ul, 0x66dd3de8edeb4321ul,
    0xe5a3e412c9b3d3c0ul, 0xea63e90014c3b5c0ul, 0xa1d7d4b66bf02720ul, 0x890185359fb42320ul,
    0xc9aab6a47353f60ul, 0x1415a4ca07ec7000ul, 0x2cb3db5782a18080ul, 0xe478f951fb087420ul,
    0xb5ed798073dc9720ul, 0x4deae86fd1d58800ul, 0x32954e8e10f50e00ul, 0xebea5b35f8139000ul,
    0x436eb03da10b3140ul, 0x86380275d4415d60ul, 0x282b49940fd8e000ul, 0xd319e1b970023180ul,
    0x246982ecb24ae440ul, 0xca031e4a7bc90720ul, 0x82cbb6cdcedd95a0ul, 0xf3b79a62039640ul,
    0xd7d4b66bf0272000ul, 0xe9279cdabddb9ba0ul, 0x60e84d5afda0f040ul, 0x15a4ca07ec700000ul,
    0xc806dc31b4819540ul, 0xf5a846e0fa4d14a0ul, 0xb77c9ebe58602720ul, 0x463645a8af341240ul,
    0x97de71ae1587d20ul, 0xea5b35f813900000ul, 0x6fa8c8b819868f40ul, 0x5b6a272163f1800ul,
    0x2b49940fd8e00000ul, 0xa707078360df3c00ul, 0xcbd807cad9de7940ul, 0xcd2168c644d02720ul,
    0x72eae49cead01f80ul, 0x4e549b556e990700ul, 0xd4b66bf027200000ul, 0x2f4c06635471e660ul,
    0x72bfb2ec38011e40ul, 0xca07ec7000000000ul, 0x4743f43e67ee80a0ul, 0x86907ded5a143840ul,
    0x6bdfc1266bf02720ul, 0x79cbfafbb59d6d00ul, 0x468f695891b39180ul, 0x35f8139000000000ul,
    0xc7e0984ad9765f20ul, 0x492202e52accd3c0ul, 0x940fd8e000000000ul, 0x2886aa22a0e62ac0ul,
    0x1a4fe80e185dcc0ul, 0x35e7ad966bf02720ul, 0x6b544407b4f7280ul, 0x7bdd19c7b96dfb20ul,
    0x6bf0272000000000ul, 0x4e834f986ec56460ul, 0xfecde6477e4ad380ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
