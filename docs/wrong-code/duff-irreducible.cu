// flags: -arch=sm_90 -std=c++20 -fmad=false -Xptxas -O2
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
            if ((!(u64) in[threadIdx.x + 3])) goto second_5;
            first_6 : {
              sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
            }
            second_5 : {
              u64 v_7 = (u64) in[threadIdx.x + 0];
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
    0x0ul, 0xa5b04d459e9e1020ul, 0xb7c8e7ab28b097a0ul, 0x1c36860ul,
    0xbfa8103ab146bac0ul, 0x98c25506730964c0ul, 0xfffffffffe3c97a0ul, 0xadf755d129c203a0ul,
    0x995e9df74769f8e0ul, 0xe1b43000ul, 0x7919cda946515280ul, 0x287c1d69a67d38a0ul,
    0xdff0c7a0ul, 0x4647b7a822b8a800ul, 0x69bc76b6d53c0600ul, 0xffffffff1e4bd000ul,
    0x3e0defe136167e40ul, 0x804c6b4763b34ee0ul, 0x1c3686000ul, 0x962a792e14266780ul,
    0xa8e210c06e8ddd40ul, 0x1c1a4f7a0ul, 0xf9ca3175e3685020ul, 0x5f20aec9168e9740ul,
    0xfffffffe3c97a000ul, 0x2853556663d42e20ul, 0x96aefe7158679940ul, 0xe1b4300000ul,
    0xfd5ddf87cc50f240ul, 0x4f2ab8a269522b20ul, 0xe1b26c97a0ul, 0x56ab2c9ce2828340ul,
    0xc7c40016931e05a0ul, 0xffffff1e4bd00000ul, 0x57f03d76cad41440ul, 0xbde38ca916727800ul,
    0x1c368600000ul, 0xb85e1cde3bd5ac00ul, 0x1a5c011ef79be640ul, 0x1c3669c97a0ul,
    0x7328dff3aecacd80ul, 0x8145e54c6fc68300ul, 0xfffffe3c97a00000ul, 0x6f21e5d2d7869be0ul,
    0xe7246853df0f3f40ul, 0xe1b43000000000ul, 0x7a776d06e9e0c720ul, 0x15b955ff00d0140ul,
    0xe1b42ffe3c97a0ul, 0xb779e5bd296e4100ul, 0xb174880619994780ul, 0xff1e4bd000000000ul,
    0x99b68f6b28e6afa0ul, 0x91ddc9e88163bac0ul, 0x1c3686000000000ul, 0xdb8c19c51acdcdc0ul,
    0xb1ec493becb187c0ul, 0x1c3685ffe3c97a0ul, 0xf8548e8ce0244c80ul, 0x5169565de2923ba0ul,
    0xfe3c97a000000000ul, 0xe3aae550b2f0d1e0ul, 0x70d4041d67bcd180ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
