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
using u128 = unsigned __int128;
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 3;
    if ([=] {
      return ((u64) in[threadIdx.x + 0] >= (u64)(1ul << 10));
    }()) goto second_2;
    first_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_2 : {
      for (unsigned s_4 = (unsigned) 7, n_5 = 0; n_5 < 6; ++n_5) switch (s_4 % 8) {
        case 0 : case 5 : s_4 = (unsigned) 0;
        break;
        case 1 : s_4 += 3;
        case 2 : {
          u64 v_6 = (u64) 0;
        }
        case 3 : s_4 ^= 6;
        continue;
        case 7 : n_5++;
        default : s_4 >>= 1;
      }
    }
    if (--n_1 > 0) {
      if (((u64) in[threadIdx.x + 0] < (u128)((unsigned __int128)(u64) 6 << 64 | (u64) in[threadIdx.x + 0]))) goto first_3;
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
    0x0ul, 0x25df3a5d70d9dd60ul, 0x3e85cd93d27bffe0ul, 0x3e1ul,
    0x7645096657f0ce40ul, 0x53c6b1a4f5c7dc40ul, 0xffffffffffffffe0ul, 0x8b9948ba1e9023e0ul,
    0x89a01ef15c92e5a0ul, 0x1f080ul, 0x90d1f741843fb80ul, 0x4827395e826c4ae0ul,
    0x1ec9ful, 0x443af162a7163800ul, 0xfca1f1a226cc8200ul, 0xfffffffffffff000ul,
    0x478f990616c704c0ul, 0x633fc57bf9bfd7a0ul, 0x3e100ul, 0xb35beccb92d0c280ul,
    0x48e29ec5f942b9c0ul, 0x3dd1ful, 0x150d6b3da29d60ul, 0x3b9c4e5a9d9a77c0ul,
    0xffffffffffffe000ul, 0x26f47107da066760ul, 0xc5a51a7a27e04dc0ul, 0x100000ul,
    0x108c8f3f7a4980c0ul, 0x8b7b33649e542660ul, 0xfffe0ul, 0xa10f77db0cda1bc0ul,
    0x82a6ff820796f9e0ul, 0xfffffffffff00000ul, 0xef6328d592cab6c0ul, 0x5035ca883a102800ul,
    0x200000ul, 0x99f7bc43325ae400ul, 0x23ab6809a0317cc0ul, 0x1fffe0ul,
    0x6b940c6f8f9d6480ul, 0xaacb072b87d3c100ul, 0xffffffffffe00000ul, 0x3c8c5783278606a0ul,
    0x59ac4dea9748afc0ul, 0x1000000000ul, 0x71502b47ae6b5a60ul, 0xe85252a650aac5c0ul,
    0xfffffffe0ul, 0xb9a4a051f31e2b00ul, 0x72b4e645ebb46280ul, 0xfffffff000000000ul,
    0x5122204ff9f007e0ul, 0xdb730020190fce40ul, 0x2000000000ul, 0xddda20b70450bf40ul,
    0xc9e84f8d65897d40ul, 0x1fffffffe0ul, 0x8412d0d023bc7980ul, 0x6c8d00ac918f8be0ul,
    0xffffffe000000000ul, 0xb5be8434575098a0ul, 0xc07aef8725e91080ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
