// flags: -std=c++20 -arch=sm_100
template <auto> __global__ void k() {}
void f() {
  k<__float128 {}>;
}
