// title = "wrong code for a loop that carries a value through cnot and conversions"
// stage = "ptxas"
// kind = "wrong-code"
// symptom = "wrong code: a loop, cnot, cvt.float"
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
    ".reg .b16 h<2>;\n"
    ".reg .b32 r<6>;\n"
    ".reg .b64 o;\n"
    "mov.u64 o, %1;\n"
    "mov.b32 r5, 1;\n"
    ".reg .b32 n_10;\n"
    "mov.u32 n_10, -2;\n"
    "b:\n"
    "cnot.b32 r5, r5;\n"
    "cvt.rz.bf16.f32 h1, r5;\n"
    "cvt.rni.s32.bf16 r5, h1;\n"
    "add.s32 n_10, n_10, 1;\n"
    "setp.lt.s32 q, n_10, 4;\n"
    "@q bra b;\n"
    "st.u32 [o], r5;\n"
    "}" :: "l"(in), "l"(out) : "memory");
}

#include <cstdio>
__managed__ unsigned long in[1] = {}, out[512];

int main() {
  checked<<<1, 1>>>(in, out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 2;
  return out[0] != 0x0 && printf("wrong value: expected 0x0, actual %#lx\n", out[0]);
}
