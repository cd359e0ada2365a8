auto f() { struct {} v; return v; }
void g(decltype(f)) { auto l = [] __device__ {}; }
