struct A { constexpr A(int) {} };
__device__ A a{1};
