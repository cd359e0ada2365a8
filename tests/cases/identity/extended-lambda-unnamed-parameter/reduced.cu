auto f() { struct {} v; return v; } template <class L> __global__ void k(L) {} void g(decltype(f)) { k<<<1>>>([] __device__ {}); }
