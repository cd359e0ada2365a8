// flags: -std=c++20
struct A {
  int a;
};
__global__ void k(int b) {
  ({
    (A) b;
  }).a;
}
