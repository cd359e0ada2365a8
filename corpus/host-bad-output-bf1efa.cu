// flags: -std=c++20
template <int N> struct A {
  constexpr A(const char(&)[N]) {}
};
template <auto> int f();
void g() {
  f<A{""}>;
}
