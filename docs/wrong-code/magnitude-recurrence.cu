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
enum class e_5 : u64 {a_6, b_7 = 1};
template <class V> __host__ __device__ V magnitude(V v) {
  return v < 0 ? (V)(0 - (unsigned __int128) v) : v;
}
using u8 = unsigned char;
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  u64 v_1[4] = {};
  for (int i_2 = 1; i_2 < 4; ++i_2) {
    v_1[i_2] = v_1[i_2 - 1];
  }
  unsigned k_3 = (unsigned) in[threadIdx.x + 0] % 4;
  unsigned a_11 = [&](auto a_4)->unsigned {
    switch ([&](auto a_8)->e_5 {
      return e_5{};
    }((short) in[threadIdx.x + 0])) {
      case e_5::a_6 : {
        u64 v_9 = (u64) in[threadIdx.x + 0];
      }
      break;
      case e_5::b_7 : {
        u64 v_10 = (u64) in[threadIdx.x + 0];
      }
      default :;
    }
    return (unsigned) magnitude<short>((short) in[threadIdx.x + 7]);
  }((float) 3.1415926), b_12 = 1;
  for (int i_13 = (u8) in[threadIdx.x + 0] % 9; i_13--;) {
    unsigned c_14 = a_11;
    a_11 = b_12;
    b_12 += c_14;
  }
  sum = sum * 31 + (u64)(u64)((long)(int) in[threadIdx.x + 0] * (int) in[threadIdx.x + 0] + b_12);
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
    0x1ul, 0x1a3290ab743748dul, 0x25131debc6d84104ul, 0x1fdeul,
    0xa0f5fce6cba9d89ul, 0x6268dc266aa4004ul, 0x9c84ul, 0x8a5391ac4396df6ul,
    0x359210c0256e1deaul, 0x7828ul, 0x236efb4f4d6708deul, 0x8e303f96b0c19eul,
    0xb8eeul, 0x1c259b7bf6b3b9ful, 0x12844d87ddc8e08ul, 0x54edul,
    0x944d6c22258d1e8ul, 0x40c8a153e2d978aul, 0x10001ul, 0x217c88dfc5a8f400ul,
    0x8ebd3890ee8f1e6ul, 0x19610ul, 0x1f96b41b22d3ee87ul, 0x73f724dc5734104ul,
    0x10001ul, 0xf698223de21f896ul, 0x889ec9ece296746ul, 0x40000001ul,
    0x1175c8946f8631ul, 0x555234b81ed3036ul, 0x3fff51c4ul, 0x6200805bb552161ul,
    0x107a5608d019962ul, 0x40000001ul, 0x1b2db0091dfabf5eul, 0x10eb8b74c9419001ul,
    0x100000001ul, 0x28e023e55481f7eul, 0x1729ee2ac03f92acul, 0xfffeb5aaul,
    0x3c8940bf82db1d11ul, 0x213d10e6ad6de077ul, 0x100000001ul, 0x27ccf90fbf38a77ul,
    0x1c0ac523bdf52a05ul, 0x4000000000000001ul, 0xec02d4347cc8544ul, 0x9f85b1ca0cef045ul,
    0x3fffffff0000f410ul, 0x315a564fcc0aa937ul, 0x8c384213c6a7993ul, 0x4000000000000001ul,
    0x3fcf896f28210f82ul, 0x9d05d0946ad1ul, 0x1ul, 0x142c994b3c8966edul,
    0x2cde0f1fcaf2f1e5ul, 0x6562ul, 0x3ee35b78feed0ec5ul, 0x277e0e427c542b4eul,
    0x1ul, 0x21fb8e648721d5c1ul, 0xcc617067d02841dul, 0x1ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
