// flags: -std=c++20
struct A {
  int a[2];
};
template <auto> struct B;
template <class> __device__ int b;
template int b<B<A{}>>;
