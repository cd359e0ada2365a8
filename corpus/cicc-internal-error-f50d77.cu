__global__ void k() {
  typedef int V __attribute__((vector_size(16)));
  V {};
}
