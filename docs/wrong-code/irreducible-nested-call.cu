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
struct s_7 {
  u64 m_8 : 1;
};
__host__ __device__ u64 f_9(const s_7 &s) {
  return s.m_8;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 3;
    if (((u64) in[threadIdx.x + 0] <= (u64) in[threadIdx.x + 5])) goto second_2;
    first_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_2 : {
      {
        int n_4 = 2;
        if (((unsigned) in[threadIdx.x + 0] <= (unsigned) in[threadIdx.x + 0])) goto second_5;
        first_6 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        second_5 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        if (--n_4 > 0) {
          if (((u64) in[threadIdx.x + 0] <= (u64) in[threadIdx.x + 0])) goto first_6;
          goto second_5;
        }
      }
    }
    if (--n_1 > 0) {
      if ((!(u64) f_9(s_7{}))) goto first_3;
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
    0x0ul, 0xefc4ec398758480bul, 0x973a99f5ea38f740ul, 0x3024bbbfd6361ul,
    0xa5cf5977c9c66580ul, 0xdedbab1457243980ul, 0xffa2b8d43c50f740ul, 0x70f241983c9acf40ul,
    0x7f7866f8eeedc9c0ul, 0x18125ddfeb1b080ul, 0xdfd7d1162c4c265cul, 0x89653fc4b75ae7f7ul,
    0x17e239242b44d1ful, 0xcdedcd6072535000ul, 0x7d86836d32db8c00ul, 0xd15c6a1e287ba000ul,
    0x7933e9618e654c80ul, 0x92d11b8064a7f5c0ul, 0x3024bbbfd636100ul, 0x4940202668a68994ul,
    0xc77ccf7cfa10ca80ul, 0x2ff49704165fd9ful, 0x61a26bcc281c0840ul, 0xeff4a2df911ebe80ul,
    0xa2b8d43c50f74000ul, 0x206f676794154440ul, 0xcd8c30cd5a874280ul, 0x8125ddfeb1b08000ul,
    0x63cc0cba42032046ul, 0x20e058ba55df7e40ul, 0x8122dbb2f5b31c9ful, 0xbe5fac9165659680ul,
    0x56b77fd766c95340ul, 0x5c6a1e287ba00000ul, 0x640788065cd7f880ul, 0xc3be5a9a0e3cb940ul,
    0x24bbbfd63610000ul, 0x7b5a32327474e320ul, 0xe373753f0afdf426ul, 0x248b9b1a7639c9ful,
    0xd097220e6ea57b00ul, 0xf693e01230bef908ul, 0xb8d43c50f7400000ul, 0xc5e9d2a121e0cfc0ul,
    0x5f657eb6dafa0ebeul, 0xddfeb1b080000000ul, 0x488d291ec85c02f3ul, 0x728a2c457a4f716eul,
    0xddfbaf64c4029c9ful, 0x39bd71937d67c200ul, 0xe129bb529feef00ul, 0x1e287ba000000000ul,
    0x52b446fbffb32740ul, 0x59e3254c20406580ul, 0xbbfd636100000000ul, 0x8491cf9a24f671baul,
    0xa44da65fb16641aaul, 0xbbfa611544029c9ful, 0x32bff820e1fd3900ul, 0x164aab72bc36dcfful,
    0x3c50f74000000000ul, 0x7fc26709b1b4bbc0ul, 0xc84b048e0a698604ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
