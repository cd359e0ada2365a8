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
enum e_4 : short {a_5, b_6 = 35};
template <class V> __host__ __device__ V magnitude(V v) {
  return v < 0 ? (V)(0 - (unsigned __int128) v) : v;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 4;
    if (bool {}) goto second_2;
    first_3 : {
      switch (e_4{}) {
        case e_4::a_5 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        break;
        case e_4::b_6 : {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
        default :;
      }
    }
    second_2 : {
      if (((u64) 3731086319 >= (u64)(e_4) magnitude<short>((short) in[threadIdx.x + 0]))) {
        sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
      } else {
        for (int i_7 = 0; i_7 < 3; ++i_7) {
          sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
        }
      }
    }
    if (--n_1 > 0) {
      if (bool {}) goto first_3;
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
    0x0ul, 0xab800af32f11442bul, 0x30f6588e678d503ful, 0xe8fc1ul,
    0xf1ef288398ba09f2ul, 0xd6e8641cafd9a662ul, 0xfffffffffff1703ful, 0x76c2ebba2c27a95ful,
    0x272199b5ab3e1bedul, 0x747e080ul, 0x9efe7f1e602de8dcul, 0x938e4968374dbc97ul,
    0x73950bful, 0xd48559cf638841c0ul, 0xa91776f0d4c66010ul, 0xfffffffff8b81f80ul,
    0x3440901994d18ea6ul, 0xb1f95e5bb9ee9f7dul, 0xe8fc100ul, 0xcc25aa1f37784114ul,
    0xc1c2ef591acc824eul, 0xe81313ful, 0x8471db215f460a2bul, 0xfc4c82766536c43eul,
    0xfffffffff1703f00ul, 0x18bed43074ce947bul, 0x7d6f8b0514e046eeul, 0xcf26591907a08000ul,
    0x1e9ba9217a56aa86ul, 0x2e48bcdf33c10473ul, 0x747d1f03ful, 0x4cf4bb620053795eul,
    0xf60de56c35c5340ful, 0x30d9a6e6f85f8000ul, 0xe8c9f8e8c72b4836ul, 0x44c117b027e43140ul,
    0xe8fc10000ul, 0x660cd9c6119f0f20ul, 0xfa9eec9391e3f266ul, 0xe8fb2703ful,
    0xabdd4c5f7d7e6224ul, 0x2c83993229eb9c08ul, 0xfffffff1703f0000ul, 0x469ee3324833f2f5ul,
    0x68ea0872ba23c5feul, 0x747e080000000ul, 0xc49c49aabb3d5613ul, 0xed3a9cfe482daaaeul,
    0x747e07ff1703ful, 0x5d792f81e3ee1b58ul, 0x68f6ac69eec81e14ul, 0xfff8b81f80000000ul,
    0x47f935a04784e07ful, 0xfd843328800501f2ul, 0xe8fc100000000ul, 0xf1dd90e6e89a77aul,
    0xab27c16b198f16aul, 0xe8fc0fff1703ful, 0x2c01ad297eefb0ccul, 0x8d18eeea1494d49ful,
    0xfff1703f00000000ul, 0x755abd75218e2385ul, 0xcf0ef92e7d5f6784ul, 0x8000000000000000ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
