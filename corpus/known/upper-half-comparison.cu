// title = "wrong code for the upper half of setp on f16x2"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: setp.f16x2"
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
    ".reg .pred p<2>;\n"
    ".reg .b32 r<6>;\n"
    ".reg .b64 all, i, o;\n"
    "mov.u64 all, %0;\n"
    "mov.u64 i, %0;\n"
    "mov.u64 o, %1;\n"
    "ld.u32 r2, [i+16];\n"
    "ld.u32 r3, [all];\n"
    "ld.u8 r4, [i];\n"
    "min.u16x2 r3, r3, r2;\n"
    "setp.leu.f16x2 p0|p1, r3, r4;\n"
    "@p1 st.u32 [o], 1;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[3] = {0xac9655b6, 0x0, 0x10000}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0x0 && printf("wrong value: expected 0x0, actual %#lx\n", out[0]);
}
