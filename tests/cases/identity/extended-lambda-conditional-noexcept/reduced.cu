template <class T> void f() noexcept(sizeof(T) > 1) {
  [] __device__ {};
}
