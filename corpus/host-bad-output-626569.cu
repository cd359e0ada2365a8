// flags: --extended-lambda
class A {
  struct B {};
  public : using C = B;
};
template <class L> __global__ void k(L) {}
void f(A::C) {
  k<<<1>>>([] __device__ {});
}
