// title = "wrong code for a short that wraps in an unrolled loop"
// stage = "cicc"
// kind = "wrong-code"
// symptom = "wrong code: #pragma unroll, a loop, a narrow integer"
// input = "valid"
// options = "-arch=sm_90"
// fails_on = ["13.0"]
// works_on = []

extern "C" __global__ void checked(unsigned long *a, unsigned long *b) {
  long c = 0;
#pragma unroll 3
  for (short d = 0; d < 4; ++d) c = c + short(d + a[6]);
  b[0] = c;
}

#include <cstdio>
__managed__ unsigned long in[7] = {0x0, 0x0, 0x0, 0x0,
    0x0, 0x0, 0x7fff}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0xffffffffffff0002 && printf("wrong value: expected 0xffffffffffff0002, actual %#lx\n", out[0]);
}
