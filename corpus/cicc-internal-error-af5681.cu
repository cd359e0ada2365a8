// flags: -std=c++20 --expt-relaxed-constexpr
constexpr int f() {
  int a;
  int v[a];
  sizeof v;
}
void g() {
  f();
}
