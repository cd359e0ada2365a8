__device__ int a;
__device__ __int128 b = (long) &a;
