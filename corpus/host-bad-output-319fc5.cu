// flags: -std=c++20
template <auto> __global__ void k() {}
void f() {
  k<[] {}>;
}
