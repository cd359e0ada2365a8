__global__ void column_maximum(const short *samples, int *maxima, int rows, int columns) {
  int maximum = 0;
  for (int row = 0; row < rows; ++row) maximum = max(maximum, abs(samples[row * columns + threadIdx.x]));
  maxima[threadIdx.x] = maximum;
}

__global__ void clear(int *maxima) { maxima[threadIdx.x] = 0; }
