template <int N> struct A {
  constexpr A(const char(&)[N]) {}
};
template <auto> void f();
void g() {
  f<A{""}>;
}
