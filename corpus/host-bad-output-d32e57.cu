// flags: -std=c++20
template <class V> __global__ void k(V) {}
void f() {
  k<<<1>>>((decltype(nullptr) *) 0);
}
