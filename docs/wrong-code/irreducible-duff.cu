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
__host__ __device__ u64 f_1(u64 k) {
  switch (k) {
    case 0 : return u64{};
    case 1 : return u64{};
    case 2 : case 4 : return 7;
    case 3 : return 1;
    case 22 : return 9;
    default : return u64{};
  }
}
using u8 = unsigned char;
#ifndef __CUDACC__
int __clz(int x) {
  return x ? __builtin_clz(x) : 32;
}
int __clzll(long x) {
  return x ? __builtin_clzll(x) : 64;
}
#endif
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  sum = sum * 31 + (u64) f_1((u64) in[threadIdx.x + 0]);
  {
    int n_2 = 4;
    if (((short)((unsigned __int128)(u64) ~0ul * (u64) in[threadIdx.x + 0] >> 65) <= (short) in[threadIdx.x + 0])) goto second_3;
    first_4 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_3 : {
      {
        int n_5 = 1;
        switch ((u8) in[threadIdx.x + 0] % 3) {
          case 0 : do {
            {
              sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
            }
            case 1 : {
              sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
            }
            case 2 :;
          }
          while (--n_5 > 0);
        }
      }
    }
    if (--n_2 > 0) {
      if (((u64) 0x80000000 != (u64) __clzll((long)(u64) in[threadIdx.x + 0]))) goto first_4;
      goto second_3;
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
    0x0ul, 0x20b14cb5e0346580ul, 0x973a99f5ea38f740ul, 0x36a9a3a1ul,
    0xa5cf5977c9c66580ul, 0x1226815515d17222ul, 0xfffcfdb444029c9ful, 0x99126ee7dfdfbf80ul,
    0x7f7866f8eeedc9c0ul, 0x1f080ul, 0xe268507b249b1d5cul, 0x89653fc4b75ae7f7ul,
    0x1b1e282cdful, 0xcdedcd6072535000ul, 0xbdb76fb0e37b1e10ul, 0xffffffffffc3e000ul,
    0x94a00484f2cfcb66ul, 0x92d11b8064a7f5c0ul, 0x3024bbbfd636100ul, 0xff6fd4fdb47ae500ul,
    0x5b84eef5ede940eul, 0x2ff49704165fd9ful, 0x2f7ca5b1e38ec8cbul, 0x554c6f384ae03f00ul,
    0xa2b8d43c50f74000ul, 0xe0d1537ba596b7dbul, 0x552b5d9ea5686caeul, 0xa395e1d784600000ul,
    0x63cc0cba42032046ul, 0x20e058ba55df7e40ul, 0x8122dbb2f5b31c9ful, 0xbe5fac9165659680ul,
    0x56b77fd766c95340ul, 0x5c6a1e287ba00000ul, 0x247d0b23732276f6ul, 0x2368d1457dc4a000ul,
    0x472bc3af08c00000ul, 0x94f17483398cc800ul, 0xa1cf42bf9f6c980ul, 0x46ce7c834510f740ul,
    0xd097220e6ea57b00ul, 0xcef0f19469bb4200ul, 0xb8d43c50f7400000ul, 0x36e2fb9de276fd95ul,
    0x5f657eb6dafa0ebeul, 0xddfeb1b080000000ul, 0x8000b5308fab77b3ul, 0x7159a93344187ceeul,
    0xddfbaf64c4029c9ful, 0x7a3c0b6a7a002c00ul, 0xbc952bfbbda2500ul, 0x22014e4f80000000ul,
    0x52b446fbffb32740ul, 0x989d25971187ff32ul, 0xbbfd636100000000ul, 0x6c6dda0a2e21d00ul,
    0xa44da65fb16641aaul, 0xbbfa611544029c9ful, 0x32bff820e1fd3900ul, 0x60777ceb04ee6c7ful,
    0x44029c9f00000000ul, 0xf5ecccb01cdd8940ul, 0xc84b048e0a698604ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
