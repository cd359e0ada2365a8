// flags: -std=c++20
void f() {
  requires {
    ({
      int a;
    });
  };
}
