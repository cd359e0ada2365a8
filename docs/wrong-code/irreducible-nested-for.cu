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
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  for (int i_1 = 0; i_1 < 4; ++i_1) {
    {
      int n_2 = 5;
      if ((!i_1)) goto second_3;
      first_4 : {
        sum = sum * 31 + (u64)(u64) 0;
      }
      second_3 : {
        {
          int n_5 = 5;
          if (((u64) in[threadIdx.x + 3] < (u64) in[threadIdx.x + 0])) goto second_6;
          first_7 : {
            sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
          }
          second_6 : {
            sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
          }
          if (--n_5 > 0) {
            if (((u64) in[threadIdx.x + 0] >= (u64) in[threadIdx.x + 4])) goto first_7;
            goto second_6;
          }
        }
      }
      if (--n_2 > 0) {
        if ((!u64{})) goto first_4;
        goto second_3;
      }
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
    0x0ul, 0x32b69df2afed7fdcul, 0xf1a4baddcfb36b6cul, 0xf70b6097402f4800ul,
    0x43b32ac2502ea1e8ul, 0x43d5d2ebfe7e3000ul, 0xf117b8c58ebe5f6cul, 0x2e53680f15ed05ecul,
    0x54c82be26a108604ul, 0x1ca2d815a50a4a00ul, 0xccd11b957259e000ul, 0x18955e1b41a17800ul,
    0x8ea4eb08d774b800ul, 0x86cf0810943e0000ul, 0x41c12955d8a98000ul, 0x8bdc62c75f2fb600ul,
    0xce9551d7141635f8ul, 0xb86a3fcf3d4a6544ul, 0x3945b02b4a149400ul, 0x605ae67ac42be000ul,
    0xd44a58056f3f000ul, 0x145536a8ef18b800ul, 0x3f13dbf034cdf7dcul, 0xc4f0f41bbe7f29d8ul,
    0x17b8c58ebe5f6c00ul, 0xfc433e7fb63d9800ul, 0xd76a76e766895000ul, 0xa2d815a50a4a0000ul,
    0x5d5a9de0ff406b78ul, 0x7bad485195b35800ul, 0xb9403f8063d0b800ul, 0x2f738ee6c3807000ul,
    0xe3c0e252608aa3acul, 0xdc62c75f2fb60000ul, 0x63ddf3eb84853000ul, 0x4e07bac495be0000ul,
    0x45b02b4a14940000ul, 0xdc0b3d33b63b0000ul, 0xb39a7842b64ed8f8ul, 0x698bdf9807d0b800ul,
    0xc27bf6b4f16d6000ul, 0xdbe83cd6474c000ul, 0xb8c58ebe5f6c0000ul, 0x6dae3d15d761fea4ul,
    0xd3077a53cf9ad000ul, 0x15a50a4a00000000ul, 0x645a48a23bc6fdfcul, 0xd230a75dd2aef000ul,
    0xa90c4368bfd0b800ul, 0x7646acb55308c000ul, 0x2b3be0e82422c790ul, 0xc75f2fb600000000ul,
    0x3a98f7e4f31c846cul, 0xbb5c779e2fe259e8ul, 0x2b4a149400000000ul, 0x7f37d214ce945000ul,
    0x46ffd6bbab2e2b48ul, 0x4923e768bfd0b800ul, 0x1c56f250a8312000ul, 0xadf81533186bb800ul,
    0x8ebe5f6c00000000ul, 0xf39382d01e2625e4ul, 0xa27687c09ca12000ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
