// title = "wrong code for slct on a constant"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: slct"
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
    ".reg .b64 o;\n"
    "mov.u64 o, %1;\n"
    "not.b32 r2, 0x7fffffff;\n"
    "slct.s32.s32 r2, 19, 0, r2;\n"
    "set.ne.u32.s32 r4, r2, 0;\n"
    "st.u32 [o], r4;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[1] = {}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0x0 && printf("wrong value: expected 0x0, actual %#lx\n", out[0]);
}
