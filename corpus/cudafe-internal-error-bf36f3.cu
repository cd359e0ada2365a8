struct A {
  ~A();
};
struct B {
  template <int> A get();
};
template <> struct std::tuple_size<B>{
  static constexpr int value = 2;
};
template <size_t I> struct std::tuple_element<I, B>{
  using type = A;
};
void g() {
  auto [d, e] = B{};
}
