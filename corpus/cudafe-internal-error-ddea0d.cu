template <int> struct A {
  int a = [*this] {
    int {
      [&] {
        a;
      }
    };
  };
};
