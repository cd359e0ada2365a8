struct A {};
void A();
template <class> __device__ int a;
template <> struct A a<struct A>;
