// title = "wrong code for cvt.sat of the magnitude of the least value"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: cvt.sat, neg"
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
    "abs.s32 r1, r1;\n"
    "cvt.sat.s16.s32 r1, r1;\n"
    "st.u32 [o], r1;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[1] = {0x80000000}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0xffff8000 && printf("wrong value: expected 0xffff8000, actual %#lx\n", out[0]);
}
