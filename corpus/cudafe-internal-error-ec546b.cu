int f() {
  [] {
    typedef int V __attribute__((vector_size(32)));
    V v{};
    -v;
  }();
}
