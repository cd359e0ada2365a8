// flags: -arch=sm_90 -std=c++20 -fmad=false -lineinfo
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
  sum ^= __match_any_sync(~0u, (bool {} ? (u64) in[threadIdx.x + 0] : (u64) in[threadIdx.x + 0]));
  {
    int n_1 = 3;
    switch ((u8)((u64) in[threadIdx.x + 0] > (u64) 0) % 3) {
      case 0 : do {
        {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        case 1 : {
          for (unsigned s_2 = (unsigned) 4, n_3 = 0; n_3 < 6; ++n_3) switch (s_2 % 8) {
            case 0 : case 5 : s_2 = unsigned {};
            break;
            case 1 : s_2 += 3;
            case 2 : {
              sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
            }
            case 3 : s_2 ^= 6;
            continue;
            case 7 : n_3++;
            default : s_2 >>= 1;
          }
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
    0xaee5720ee830681ul, 0xf07975f996bb92c9ul, 0x6b2106740871121bul, 0x2d5294bf98a8e59ul,
    0x729cfd01eb545d22ul, 0x899d2c2e9ce5e582ul, 0x168e35b6306bf45ful, 0x89274250d409993ful,
    0xa198db0fff320e0dul, 0xb60ae5ed61fc6e80ul, 0x48eb5134f2e1a25cul, 0x5b8c40024485dff7ul,
    0xa5cc240d5d0a3d1ful, 0x10fd6bfd16a479c0ul, 0x19eaa2908b75da10ul, 0x20eeddfad3fdcf80ul,
    0x51beb89dd1aef866ul, 0x1b4a189791179c9dul, 0x16826a8292df6100ul, 0x70405db3939e8994ul,
    0x3a0a78dc9e86ed0eul, 0x9f003fa4ed45fd9ful, 0xb78b454b6eeace0bul, 0xc391000fffe4b4feul,
    0xdd0565e9619c9f00ul, 0xa700abacc9023a5bul, 0x93f88d08e38675aeul, 0x81636b29a9b08000ul,
    0x6447271032032046ul, 0xdb2c073944accd53ul, 0x830f450ab5b31c9ful, 0x8df468e7d720fe1eul,
    0x8fa9d394865b57ceul, 0x7f8eabc15db2cabeul, 0xea96e5864dc07172ul, 0xc690819a4bc9e438ul,
    0x7f009fdde7b55f0ul, 0x86a2ce336aa98f00ul, 0xfa04ad40f7674be6ul, 0x2f6b29b580364c1ful,
    0x748091a1da7d63a4ul, 0xab1da0219409b708ul, 0x66c7c42163347c00ul, 0x23d4987ebefebb15ul,
    0x3b37f31f54ffebeul, 0x269ab2a6b4abe000ul, 0xd9c52b0b31b3c2f3ul, 0x94fa301e4cfef16eul,
    0x22dbb71669619c9ful, 0xfbf11a1da4fe7a58ul, 0xb10005a184cb8694ul, 0x49018bdcaaf80000ul,
    0x59e0d7aec56af4dful, 0x349e1bcbbd67ff32ul, 0xf3ff4fca57c00000ul, 0xf495a86cd47671baul,
    0x84555805106641aaul, 0x7c09c46002029c9ful, 0x8d9982f1c07344cul, 0x1688389db436dcfful,
    0x447db6f4f0000000ul, 0x9c623860c7b57da5ul, 0xca376de5ca698604ul, 0x83d8d2af80000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
