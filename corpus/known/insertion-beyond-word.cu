// title = "wrong code for bfi.b32 of a field that reaches beyond the word"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: bfi"
// input = "valid"
// options = "-arch=sm_90"
// fails_on = ["13.0"]
// works_on = []
//
// [workaround]
// advice = "Compile with -Xptxas -O0 (tried with 13.0)."
// replace = "-arch=sm_90"
// with = "-arch=sm_90 -Xptxas -O0"

extern "C" __global__ void checked(const unsigned long *in, unsigned long *out) {
  asm volatile("{\n"
    ".reg .b32 r<6>;\n"
    ".reg .b64 i, o;\n"
    "mov.u64 i, %0;\n"
    "mov.u64 o, %1;\n"
    "ld.u32 r1, [i];\n"
    "bfi.b32 r0, r1, r1, 31, 32;\n"
    "st.u32 [o], r0;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[1] = {0x1}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0x80000001 && printf("wrong value: expected 0x80000001, actual %#lx\n", out[0]);
}
