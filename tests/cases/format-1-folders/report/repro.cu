__device__ int a[8];
__device__ auto b = a - 1;
