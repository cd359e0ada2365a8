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
using u8 = unsigned char;
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  sum = sum * 7 + !!__all_sync(~0u, bool {});
  {
    int n_1 = 3;
    switch ((u8)((u8) in[threadIdx.x + 0] >> (7 % 8) & 0xffff) % 3) {
      case 0 : do {
        {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        case 1 : {
          for (unsigned s_2 = (unsigned) in[threadIdx.x + 0], n_3 = 0; n_3 < 6; ++n_3) switch (s_2 % 8) {
            case 0 : case 5 : s_2 = (unsigned) in[threadIdx.x + 0];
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
    0x0ul, 0x25df3a5d70d9dd60ul, 0x3e85cd93d27bffe0ul, 0x66dd3de8edeb4321ul,
    0xcc6e9cbaec6cd72ul, 0x7e54902da6b139a2ul, 0xffffffffffffffe0ul, 0x33ec98cf8468d93ful,
    0x86b0c031c0ae658dul, 0x1000ul, 0x90d1f741843fb80ul, 0x7012c3cbf307377ul,
    0x1ec9ful, 0x443af162a7163800ul, 0x8781522fc3fa2210ul, 0xfffffffffffff000ul,
    0x94a00484f2cfcb66ul, 0x633fc57bf9bfd7a0ul, 0x3e100ul, 0x962a792e14266780ul,
    0x48e29ec5f942b9c0ul, 0x1fe0ul, 0x150d6b3da29d60ul, 0x3b9c4e5a9d9a77c0ul,
    0xfffffffffffc1f00ul, 0xe0d1537ba596b7dbul, 0x552b5d9ea5686caeul, 0x1f08000ul,
    0x4989bd29cab8e346ul, 0x984712ca512346d3ul, 0xfffe0ul, 0xa10f77db0cda1bc0ul,
    0x82a6ff820796f9e0ul, 0xfffffffffe0f8000ul, 0xef6328d592cab6c0ul, 0x210534d349c55940ul,
    0x3e10000ul, 0x1cf8a0532947320ul, 0x23ab6809a0317cc0ul, 0x1fffe0ul,
    0xebefa887a2ec5924ul, 0xcbec367ecee2fd08ul, 0xfffffffffc1f0000ul, 0x36e2fb9de276fd95ul,
    0xeaad1d7a6878dbeul, 0x1f080000000ul, 0x71502b47ae6b5a60ul, 0x693a94b8f733486eul,
    0xfffffffe0ul, 0xe0bc8eef00402658ul, 0xb174880619994780ul, 0xfffffe0f80000000ul,
    0xb5aafab1c3e0745ful, 0x1293e3cd3e53c572ul, 0x3e100000000ul, 0xf1dd90e6e89a77aul,
    0xb1e73980ebf81500ul, 0x1fffffffe0ul, 0x8412d0d023bc7980ul, 0x60777ceb04ee6c7ful,
    0xfffffc1f00000000ul, 0xb5be8434575098a0ul, 0xc84b048e0a698604ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
