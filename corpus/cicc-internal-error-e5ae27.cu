struct A {};
struct B : virtual A {};
__global__ void k() {
  [] {
    return ({
      ((B *) 0)[7];
    });
  }();
}
