// flags: -arch=sm_90 -std=c++20 -fmad=false -Xptxas -O1
#ifndef __CUDACC__
#define __global__
#define __device__
#define __host__
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline
static struct { unsigned x; } threadIdx;
#endif

using u64 = unsigned long;
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 4;
    if (bool {}) goto second_2;
    first_3 : {
      {
        int n_4 = 2;
        if ((u64{} < (u64) in[threadIdx.x + 0])) goto second_5;
        first_6 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        second_5 : {
          {
            for (int i_7 = 0; i_7 < 3; ++i_7) for (int j_8 = 0; j_8 < 3; ++j_8) {
              if (((unsigned) in[threadIdx.x + 0] >= (u64) in[threadIdx.x + 0])) goto out_9;
              {
                sum = sum * 31 + (u64)(u64)((u64)((u64) in[threadIdx.x + 2] ^ (u64) in[threadIdx.x + 0]) & (u64) in[threadIdx.x + 0]);
              }
            }
            out_9 :;
          }
        }
        if (--n_4 > 0) {
          if (((u64) in[threadIdx.x + 0] == (u64) 0)) goto first_6;
          goto second_5;
        }
      }
    }
    second_2 : {
      for (unsigned s_10 = (unsigned) in[threadIdx.x + 0], n_11 = 0; n_11 < 6; ++n_11) switch (s_10 % 8) {
        case 0 : case 5 : s_10 = (unsigned) in[threadIdx.x + 0];
        break;
        case 1 : s_10 += 3;
        case 2 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        case 3 : s_10 ^= 6;
        continue;
        case 7 : n_11++;
        default : s_10 >>= 1;
      }
    }
    if (--n_1 > 0) {
      if (((u64) 7 != (u64) 0)) goto first_3;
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
    0x0ul, 0xc64a173894c23d00ul, 0x5a682cfa28b20a80ul, 0x74ca7f34cf7d2100ul,
    0x78245ff0dac17900ul, 0x4b042452686e2280ul, 0x688d6cdb15275100ul, 0xd81027233e0fbb80ul,
    0xf2213d0dcd99e480ul, 0x0ul, 0x67c0bfb23be5c000ul, 0x14865fddb0499780ul,
    0x0ul, 0xf23ee1b4dbd52000ul, 0xc9dd1e6b49674800ul, 0x36453721f0548000ul,
    0xca420941d0028b00ul, 0x7b337a9a5c9ac880ul, 0x0ul, 0x4e95b653376a5f00ul,
    0xb1067c586611d200ul, 0x0ul, 0x997ee4c417329180ul, 0x8aba479b0ac79200ul,
    0x27cad9a366828000ul, 0xeba0f91d907df980ul, 0xb3fd4ffe9e635400ul, 0x0ul,
    0x848889acd1000000ul, 0x1a16b8a4233e6480ul, 0x0ul, 0x56e440fe24f34700ul,
    0x2e52c5ebf2381880ul, 0xcac763a783800000ul, 0x6ca6e10fcb349300ul, 0xec2b2ca9fbd52000ul,
    0x0ul, 0xcab58dbeb1000000ul, 0x8325ef00ede0900ul, 0x0ul,
    0x37f568a34ea23400ul, 0x955f334f0559a400ul, 0x1104627346800000ul, 0x1c1fd5e6f3e47e80ul,
    0x5be13c1267c90600ul, 0x0ul, 0x7bb8350000000000ul, 0xedfeae7ca5018b00ul,
    0x0ul, 0xc051737228d18c00ul, 0xd4dc535ae19c1f00ul, 0x5f2d014000000000ul,
    0x951daad68625cb80ul, 0xba06357de3627900ul, 0xd36f548000000000ul, 0x110a940a41dd2380ul,
    0x278e10ccbb72ce00ul, 0x0ul, 0x2a020a1d4724d600ul, 0xfef6f0fcfaea9500ul,
    0x452c3d8000000000ul, 0x75810aa2813e0680ul, 0x26cc0f067f171500ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
