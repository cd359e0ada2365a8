struct A {
  const int c;
};
__constant__ A a{};
