// flags: -std=c++20
template <class> concept a = requires {
  [](auto) {};
};
template <class> struct A {
  void f() {
    a auto b = 1;
  }
};
