struct M {
  M();
  M(M &&);
};
void f() {
  [m = M{}] __device__ {};
}
