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
using i8 = signed char;
extern "C" __global__ void checked(const u64 *in, u64 *out) {
  u64 sum = 0;
  {
    int n_1 = 3;
    if (bool {}) goto second_2;
    first_3 : {
      sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
    }
    second_2 : {
      {
        i8 v_4 = i8{};
        for (int i_5 = 0; i_5 < 5; ++i_5) {
          {
            int n_6 = 4;
            if ((v_4 > (i8) in[threadIdx.x + 0])) goto second_7;
            first_8 : {
              sum = sum * 31 + (u64)(u64) in[threadIdx.x + 0];
            }
            second_7 : {
              const u64 v_9 = u64{};
            }
            if (--n_6 > 0) {
              if (((u64) in[threadIdx.x + 0] < (u64) 128)) goto first_8;
              goto second_7;
            }
          }
          for (unsigned s_10 = (unsigned) in[threadIdx.x + 0], n_11 = 0; n_11 < 6; ++n_11) switch (s_10 % 8) {
            case 0 : case 5 : s_10 = (unsigned) in[threadIdx.x + 0];
            break;
            case 1 : s_10 += 3;
            case 2 : {
              sum = sum * 31 + (u64)(u64) 0;
            }
            case 3 : s_10 ^= 6;
            continue;
            case 7 : n_11++;
            default : s_10 >>= 1;
          }
        }
        sum = sum * 33 + (u64) v_4;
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
    0x0ul, 0x36c01b8f73ceb0bul, 0xee8fde0f487539ful, 0xabba0bd8a3ec4921ul,
    0xc95782d2a7125340ul, 0x767db334f910139eul, 0xffffffffffff739ful, 0x464885eae7158b20ul,
    0xab5516f6616cf760ul, 0x463080ul, 0xecd9634212fa625cul, 0x9f44bafbe01b1c20ul,
    0x1cf5010a6cd917dful, 0xd8b2bb4e0bb059c0ul, 0x3ea5799516ee8e00ul, 0xffffffffffb9cf80ul,
    0xdf35df619bf7c140ul, 0x53d94d04745ce19dul, 0x149c90cf7970e000ul, 0x6f6e0b5fd3577ee8ul,
    0xec65936a9f7eeb0eul, 0x8bd49ful, 0x4c5a85daba45710bul, 0x508899f4318822feul,
    0xeb636f30868f2000ul, 0x9e5b81b6f879a3a0ul, 0x9334a481c0304040ul, 0x4e4867bcb8700000ul,
    0xe32ac627221b2540ul, 0x8a78afa0e8ee5ca0ul, 0x462ff39ful, 0x8be341a8392e8c1eul,
    0x1ea80f635b86d96ful, 0xb1b7984347900000ul, 0x47773a299bd601f6ul, 0xe1d3ce94a63d1800ul,
    0x9c90cf7970e00000ul, 0x779565612cba3c00ul, 0x3a06bd7a0617ca26ul, 0x8c60739ful,
    0x9d22f09bf90e80ul, 0x72ff4a6d45b5c700ul, 0x636f30868f200000ul, 0xdeb7b1de0dce5e60ul,
    0x11e05f975bf1ee40ul, 0x67bcb87000000000ul, 0xbe385ccc5e60cdf3ul, 0x1bdcbc3b781d8840ul,
    0x46307fff739ful, 0xffd6d00ca01ad00ul, 0x81f5b0b4c140e8e8ul, 0x9843479000000000ul,
    0xe9b1b3512c72c720ul, 0x39fc388d1ffd5340ul, 0xcf7970e000000000ul, 0x5df6be9ab61c5906ul,
    0x4578d1477528762aul, 0x8c60ffff739ful, 0x2aa979344e6e04cul, 0xbd73591d0b3d6320ul,
    0x30868f2000000000ul, 0xf06be5bca9480aa5ul, 0xcf7293f14897cc7cul, 0x0ul};
  int wrong = 0;
  for (int t = 0; t < 64; t++)
    if (out[t] != expected[t]) wrong = printf("wrong value in thread %d: expected %016lx, actual %016lx\n", t, expected[t], out[t]);
  return wrong != 0;
}
