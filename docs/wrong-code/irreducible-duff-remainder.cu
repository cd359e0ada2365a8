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
using u8 = unsigned char;
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    for (int i_1 = 0; i_1 < 3; ++i_1) for (int j_2 = 0; j_2 < 3; ++j_2) {
      if ((((u64) in[threadIdx.x + 3] == (u64) in[threadIdx.x + 0]) ? bool {} : ((u64) 0 == (u64) in[threadIdx.x + 0]))) goto out_3;
      {
        sum = sum * 31 + (u64)(u64) 7;
      }
    }
    out_3 :;
  } {
    int n_4 = 2;
    if (((u64) 0 < (u64) in[threadIdx.x + 0])) goto second_5;
    first_6 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_5 : {
      {
        int n_7 = 3;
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
          while (--n_7 > 0);
        }
      }
    }
    if (--n_4 > 0) {
      if (((u64) 2152592895 != (u64)((u64) in[threadIdx.x + 0] % 5))) goto first_6;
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
    0x0ul, 0xf22e33d3998e4124ul, 0x27429c925815e798ul, 0x26c49e5ce335c7aul,
    0x9503c72afe61e7cbul, 0x80bdd7c7b8e732bbul, 0x1ea2b11aa6a0798ul, 0x5e6e19e70d6ce2d8ul,
    0x5917427ad64c1c46ul, 0xf51505b545032bd9ul, 0xe24118b03e821f75ul, 0x1a7164312b4927f0ul,
    0x3e76b2c54ea4638ul, 0x87237f9749eb7899ul, 0x8b1be83e34541329ul, 0xf514388275c3aad9ul,
    0xe192b4b613c1107ful, 0xc7a21c166cc0d7d6ul, 0x58d416108eab57d9ul, 0x837d0463e267e76dul,
    0x1648578c8b281a27ul, 0x4d8877c3dc794898ul, 0x81f2a07c2960c724ul, 0x55f66ed7629aae17ul,
    0xc1977cac2a8cd5d9ul, 0x8f8508d2b39dc114ul, 0x807bc4d942aeb6c7ul, 0xdc5c2277643c96d9ul,
    0xbebe1fcfa4a1be5ful, 0xbcbc6189e79f01ccul, 0xd110842ab20a8798ul, 0x1fd42ab87c502137ul,
    0x89837c6fdf39e368ul, 0x3e0f704554fb96d9ul, 0x97924d3cae66660ful, 0xc627a2342072b259ul,
    0xab827b906bdd16d9ul, 0x6e592b61632b279ul, 0x809a06371792843ful, 0xa036dd43b9ab0798ul,
    0xf2df89813f22e6fdul, 0x65d78f9e1a4d0561ul, 0x6ee9172c4d5b16d9ul, 0xc5af6da0b96fc10eul,
    0x82e2c3b4f8961dd7ul, 0x664ed0fedc9c16d9ul, 0x4af670b8da91fc0cul, 0x74f373df8c856a87ul,
    0x5b0332b22a6a0798ul, 0x749a52546c767371ul, 0x7c7366a28be0846dul, 0xb41cc1bddc9c16d9ul,
    0xf39372e4d31d57d8ul, 0xce92e5974530dfcbul, 0xbf67d89f5c9c16d9ul, 0x86fb1734372c6ad3ul,
    0x9e9ba624b3021343ul, 0xb41c3a52aa6a0798ul, 0xd6956be03b63e1a5ul, 0x46c5b388399a7838ul,
    0x5b03ba1d5c9c16d9ul, 0x91283f9b9957cd9eul, 0xaf4cd21a98a53c5dul, 0x8d35c95e5c9c16d9ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
