// title = "wrong code for converting the result of set, as unsigned, to float"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: cvt.float, set"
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
    ".reg .b32 r<6>, t, x;\n"
    ".reg .b64 o;\n"
    "mov.u64 o, %1;\n"
    "mov.u32 t, %%tid.x;\n"
    "mad.wide.u32 o, t, 64, o;\n"
    "mov.u32 r3, %%tid.x;\n"
    "set.gt.s32.s32 r3, r3, 18;\n"
    "cvt.rn.f32.u32 x, r3;\n"
    "cvt.rmi.s16.f32 r3, x;\n"
    "mad.hi.s32 r0, r3, 19, 0;\n"
    "st.u32 [o], r0;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[1] = {}, out[512];

int main() {
  checked<<<1, 32>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[152] != 0x0 && printf("wrong value: expected 0x0, actual %#lx\n", out[152]);
}
