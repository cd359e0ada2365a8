// title = "wrong code for a branch that compares the result of selp"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: a branch, setp"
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
    ".reg .pred q;\n"
    ".reg .b32 r<6>, x;\n"
    ".reg .b64 i, o;\n"
    "mov.u64 i, %0;\n"
    "mov.u64 o, %1;\n"
    "ld.u32 r2, [i];\n"
    "setp.ge.u32 q, r2, 1;\n"
    "mad.hi.cc.u32 x, 0, 13, 1;\n"
    "addc.u32 r0, 0, 0;\n"
    "selp.b32 r5, 1, 0, q;\n"
    "setp.ne.s32 q, r5, 1;\n"
    "@q bra b;\n"
    "max.u16x2 r1, r0, r5;\n"
    "b:\n"
    "st.u32 [o], r1;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[1] = {0x1}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0x1 && printf("wrong value: expected 0x1, actual %#lx\n", out[0]);
}
