struct A {
  int &r;
};
__device__ int x;
__device__ A a{x};
