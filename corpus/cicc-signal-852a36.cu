// flags: -arch=sm_100
__constant__ __float128 a[] {1};
