#include <cuda/std/span>

#include "solver/kernels.h"

void step(float *field, int count) { relax<Pack><<<count / 64, 64>>>(cuda::std::span<float>(field, count)); }
