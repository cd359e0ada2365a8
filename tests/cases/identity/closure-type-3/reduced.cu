using A = decltype([] {});
struct B {
  A a;
};
constexpr auto b = B{A{}};
