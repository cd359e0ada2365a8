__constant__ int a[4];
__device__ auto b = a - 1;
