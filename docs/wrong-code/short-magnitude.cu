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
__host__ __device__ u64 f_2(short k) {
  switch (k) {
    case 0 : return u64{};
    case 1 : return u64{};
    case 2 : case 4 : return 7;
    case 3 : return 1;
    case 21 : return 9;
    default : return u64{};
  }
}
template <class V> __host__ __device__ V magnitude(V v) {
  return v < 0 ? (V)(0 - (unsigned __int128) v) : v;
}
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 5;
    if ((!f_2((short) in[threadIdx.x + 0]))) goto second_3;
    first_4 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    if (--n_1 > 0) {
      if ((magnitude<short>((short) in[threadIdx.x + 0]) <= (short) in[threadIdx.x + 0])) goto first_4;
      goto second_3;
    }
  }
  sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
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
    0x0ul, 0xa5b04d459e9e1020ul, 0xb7c8e7ab28b097a0ul, 0x18d92718b0a0ul,
    0xbfa8103ab146bac0ul, 0xe69244fceb52ad40ul, 0xfffffffffe3c97a0ul, 0xadf755d129c203a0ul,
    0x995e9df74769f8e0ul, 0xc6c938c585000ul, 0x9a0ce2536fdb2980ul, 0x4c5c003158e14660ul,
    0xc53ba653f9f60ul, 0x4647b7a822b8a800ul, 0xd2febe7f8498a00ul, 0xffffffff1e4bd000ul,
    0x8d811a74c60d37c0ul, 0x804c6b4763b34ee0ul, 0x18d92718b0a000ul, 0x962a792e14266780ul,
    0x378a6a9b3a9b40c0ul, 0x18c04df197ef60ul, 0xce36087f596a2e0ul, 0x5f20aec9168e9740ul,
    0xfffffffe3c97a000ul, 0xdcd470ac2fe094e0ul, 0x47aabac3155d24c0ul, 0xc6c938c58500000ul,
    0x85024fc00243a3c0ul, 0x4f2ab8a269522b20ul, 0xc6c7ab331374f60ul, 0x56ab2c9ce2828340ul,
    0xc7c40016931e05a0ul, 0xf3936c73a7b00000ul, 0xd4b32f3ffbf2b1c0ul, 0xbde38ca916727800ul,
    0x18d92718b0a00000ul, 0xb85e1cde3bd5ac00ul, 0x1a5c011ef79be640ul, 0x1c3669c97a0ul,
    0x7328dff3aecacd80ul, 0x8145e54c6fc68300ul, 0xe726d8e74f600000ul, 0x24a364d2beba9120ul,
    0x6ccb19afba020ec0ul, 0x938c585000000000ul, 0x369cfd275f51d3e0ul, 0x1a2b999a54e57cc0ul,
    0xe1b42ffe3c97a0ul, 0xb779e5bd296e4100ul, 0xb174880619994780ul, 0x6c73a7b000000000ul,
    0x99b68f6b28e6afa0ul, 0x1ec42ddb8ced6740ul, 0x2718b0a000000000ul, 0xdb8c19c51acdcdc0ul,
    0x9ee72c8333d05240ul, 0x1c3685ffe3c97a0ul, 0xf8548e8ce0244c80ul, 0x1fd5e1248f370b60ul,
    0xd8e74f6000000000ul, 0xe3aae550b2f0d1e0ul, 0x6ec87d5327c81280ul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
