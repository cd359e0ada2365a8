//! Makes a checked kernel into a whole program, for nvcc and for a plain C++ compiler alike.

use anyhow::Result;
use itertools::Itertools;

use crate::execute::gpu::{KERNEL, THREADS, inputs};

/// The start of what a stand-alone program prints for a value that is not the expected one.
pub const WRONG_VALUE: &str = "wrong value";

const FOR_THE_HOST: &str = "#ifndef __CUDACC__
#define __global__
#define __device__
#define __host__
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline
static struct { unsigned x; } threadIdx;
#endif
";

/// Prints each thread's checksum, or, given the expected ones, each that differs.
pub fn stand_alone(kernel: &str, expected: Option<&[u64]>) -> Result<String> {
    let table = |values: &[u64]| {
        values.chunks(4).map(|row| row.iter().map(|value| format!("{value:#x}ul")).join(", ")).join(",\n    ")
    };
    let (name, inputs) = (KERNEL.to_str()?, table(&inputs()));
    let ending = match expected.map(table) {
        None => "  for (unsigned long value : out) printf(\"%016lx\\n\", value);\n".into(),
        Some(expected) => format!(
            "  const unsigned long expected[] = {{\n    {expected}}};\n  int wrong = 0;\n  for (int t = 0; t < {THREADS}; t++)\n    \
             if (out[t] != expected[t]) wrong = printf(\"{WRONG_VALUE} in thread %d: expected %016lx, actual %016lx\\n\", t, expected[t], out[t]);\n  \
             return wrong != 0;\n"
        ),
    };
    Ok(format!(
        r#"{FOR_THE_HOST}
{kernel}
#include <stdio.h>

int main() {{
  const unsigned long in[] = {{
    {inputs}}};
  unsigned long out[{THREADS}] = {{}};
#ifdef __CUDACC__
  unsigned long *device_in, *device_out;
  if (cudaMalloc(&device_in, sizeof in) || cudaMalloc(&device_out, sizeof out)) return puts("no GPU"), 2;
  cudaMemcpy(device_in, in, sizeof in, cudaMemcpyHostToDevice);
  {name}<<<1, {THREADS}>>>(device_in, device_out);
  cudaMemcpy(out, device_out, sizeof out, cudaMemcpyDeviceToHost);
#else
  for (threadIdx.x = 0; threadIdx.x < {THREADS}; threadIdx.x++) {name}(in, out);
#endif
{ending}}}
"#
    ))
}
