// flags: -arch=sm_100
__device__ __float128 a;
__global__ void k() {
  a++;
}
