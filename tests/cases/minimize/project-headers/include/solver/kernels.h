#pragma once
#include <cuda/std/algorithm>

#include "pack.h"

template <class P, class Span> __global__ void relax(Span field) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < field.size()) field[i] = cuda::std::max(0.f, P::spread(field[i], i));
}
