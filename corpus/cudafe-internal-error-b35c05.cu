struct A {
  int a;
  int b[2];
};
void f(A c) {
  auto [d, e] = c;
  [e] {};
}
