__device__ int a[8];
__device__ int *b = a - 1;
