__device__ int a[8];
__device__ auto b = 1 - 1;
