template <class> void f() {
  0[([] {})];
}
