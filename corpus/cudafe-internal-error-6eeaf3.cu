struct A {
  ~A();
};
void f() {
  ({
    A{};
  });
}
