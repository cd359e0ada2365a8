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
using u8 = unsigned char;
__host__ __device__ inline long clamped(double x) {
  return x > -1e15 && x < 1e15 ? (long)(x * 64) : 7;
}
struct s_2 {
  float m_3;
};
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 3;
    switch ((u8) clamped((s_2{}).m_3) % 3) {
      case 0 : do {
        {
          {
            int n_4 = 2;
            if ((!(u64) in[threadIdx.x + 0])) goto second_5;
            first_6 : {
              for (unsigned s_7 = (unsigned) in[threadIdx.x + 0], n_8 = 0; n_8 < 6; ++n_8) switch (s_7 % 8) {
                case 0 : case 5 : s_7 = (unsigned) in[threadIdx.x + 0];
                break;
                case 1 : s_7 += 3;
                case 2 : {
                  sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
                }
                case 3 : s_7 ^= 6;
                continue;
                case 7 : n_8++;
                default : s_7 >>= 1;
              }
            }
            second_5 : {
              sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
            }
            if (--n_4 > 0) {
              if ((!(u64) in[threadIdx.x + 0])) goto first_6;
              goto second_5;
            }
          }
        }
        case 1 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        case 2 :;
      }
      while (--n_1 > 0);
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
    0x0ul, 0xd6a743d911df196bul, 0x98af9a4739d4a07ful, 0xb0af1faa69e0ec1ul,
    0x428ac6919f862ab2ul, 0xa4f01b7f957c7e40ul, 0xffffff32cd30c07ful, 0xd5983859ed0cb19ful,
    0x50616b5145c740adul, 0x6699679fc080ul, 0xf2a33db8828d31dcul, 0x4a63f5e24550f6d7ul,
    0x65cc34d080fful, 0x611a699ddf8fd1c0ul, 0x2a3c38a817f85c10ul, 0xffff996698603f80ul,
    0xec7e159a365da526ul, 0x34cb10da5d50e03dul, 0xcd32cf3f8100ul, 0xbc5ec40d08c12f00ul,
    0x2133b870adc4aeceul, 0xcc659c70417ful, 0x42ff0e3278a25f6bul, 0x261e5a43e61474beul,
    0xffff32cd30c07f00ul, 0x9a7069b6d63a55bbul, 0x8b6725bd654b4b6eul, 0x6699679fc08000ul,
    0xd8a939234a87c906ul, 0x54cb2ec8a22bc7b3ul, 0x66989a6cf1407ful, 0x3fa4a42098b7e1deul,
    0xc0146bc52e35904ful, 0xff996698603f8000ul, 0xa27dae20d102fab6ul, 0xb43305be7c9fe140ul,
    0xcd32cf3f810000ul, 0x11d0f39a38cf4720ul, 0x8b85671b3a2f18e6ul, 0xcd32020cb1c07ful,
    0x8dce4f63ebb0bba4ul, 0x70c2f0823ce99a08ul, 0xff32cd30c07f0000ul, 0xd09ace84dc0c55b5ul,
    0x54738a0a55d9067eul, 0x99679fc080000000ul, 0xf3f856930117b153ul, 0x69e67c18f097bf2eul,
    0x99679ef34d30c07ful, 0x331286e7559e4558ul, 0xe129bb529feef00ul, 0x6698603f80000000ul,
    0x7966c1fe791020bful, 0xb9f9f1c12f9622b2ul, 0x32cf3f8100000000ul, 0x1496f4b031fa4b80ul,
    0x994a1417ba62072aul, 0x32cf3eb3cd30c07ful, 0x1a609b927512fdccul, 0x51b1146c5c370cdful,
    0xcd30c07f00000000ul, 0x9c13a07fbbf46245ul, 0xcb52785363851480ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
