union A {
  int a : 1;
};
__device__ A f() {
  constexpr auto w = A{};
  return w;
}
