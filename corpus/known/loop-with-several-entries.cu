// title = "wrong code for a loop that is entered at several places, by goto or as Duff's device"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: a loop with two entries"
// input = "valid"
// options = "-arch=sm_90 -std=c++20 -fmad=false --extra-device-vectorization"
// fails_on = ["13.0", "13.5"]
// works_on = []
//
// [workaround]
// advice = "Compile with -Xptxas -O0 (tried with 13.0)."
// replace = "-fmad=false"
// with = "-fmad=false -Xptxas -O0"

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
    int n_1 = 3;
    switch ((u8)((u8) in[threadIdx.x + 0] >> (30 % 8) & 1) % 3) {
      case 0 : do {
        {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        case 1 : {
#pragma unroll 3
          for (u64 i_2 = 0; i_2 < 7; ++i_2) {
            sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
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
    0x0ul, 0xacf0a7aac0517cbul, 0x7a266d523f6a7d5ful, 0xeb55f837356f180ul,
    0xab7ad674ddc531b2ul, 0xb487b68297b21022ul, 0x8be9a21488aa9d5ful, 0x7f16789ff538be80ul,
    0x6adaed41a4baf380ul, 0x5aafc1b9ab78c000ul, 0x75af22024254415cul, 0x2afbf81603b926b7ul,
    0x971897d0335beddful, 0x65f51e4b517349c0ul, 0xcb91ef259cc51800ul, 0xa5503e4654874000ul,
    0x3bcbe7d5d4bbd900ul, 0x871f99fa4e4d4b80ul, 0xb55f837356f18000ul, 0xc2a5d1600633de00ul,
    0xbad1157569d6928eul, 0xa2478d8bde0d3e5ful, 0xf8c2a71a7f231dcbul, 0x78f31ac4e593bd00ul,
    0x4aa07c8ca90e8000ul, 0xfb05c4671f262880ul, 0x96cdb857a814a32eul, 0xafc1b9ab78c00000ul,
    0x6cf444ed1ebba900ul, 0x2688ad5ff3339c80ul, 0xbadf5dbf39fb1d5ful, 0xc200e8e20054579eul,
    0xf9513f5cb547d72ful, 0x503e465487400000ul, 0x860814f35eff3100ul, 0xf1b7903edfdbc940ul,
    0x5f837356f1800000ul, 0xc2ab4e77aab0b000ul, 0x5e8c449862e507a6ul, 0xe9d51969eb4b9d5ful,
    0xbb4878f401ea7600ul, 0xf84710a3c0c48c00ul, 0xa07c8ca90e800000ul, 0xd8d44bcd4847ff80ul,
    0x8543cf443c95f03eul, 0xb9ab78c000000000ul, 0x882bf27d0b5fe4b3ul, 0x58d4c93466406500ul,
    0x4794536508aa9d5ful, 0x76b8b54e5cb7858ul, 0xc4efb0a19a0f5e00ul, 0x4654874000000000ul,
    0xaa1e0320a1a56e80ul, 0x3bc4eced385929b2ul, 0x7356f18000000000ul, 0x358ca351b701f63aul,
    0x9fc75013569d522aul, 0x33f04b588aa9d5ful, 0x988524191bbc5b4cul, 0xe7cdda8c788195bful,
    0x8ca90e8000000000ul, 0x540c96ef6689e9e5ul, 0x1da23af3c3408600ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
